"""Joins the lines that a terminal has cut at its last column, even in the middle of a word."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

_WIDTHS = range(40, 400)
_USUAL_WIDTHS = (80, 100, 120, 132)  # one line of such a width is enough
_LONGEST_WORD = 12
_LONGEST_HELD = 4096
_SAME_START = 4


def rejoined(pieces: Iterable[str], starts_a_line: Callable[[str], object]) -> Iterator[str]:
    """Yield the pieces with their cut lines whole. A piece ends before a line break, if it has one."""
    held = ""
    for piece in pieces:
        text, held = (held + piece).replace("\r\n", "\n"), ""
        lines = text.expandtabs().split("\n")
        if not (width := _width(lines)):
            yield text
            continue
        whole: list[list[str]] = []
        is_cut = False
        for line in lines:
            # Lines that are alike by nature, such as a build's progress, also start alike.
            if is_cut and not line.startswith(whole[-1][0][:_SAME_START]) and not starts_a_line(line):
                whole[-1].append(line)
            else:
                whole.append([line])
            is_cut = len(line.removesuffix("\r")) == width
        if is_cut and len(whole[-1]) * width < _LONGEST_HELD:
            held = "\n" + "\n".join(whole.pop())
        yield "\n".join(map("".join, whole))
    yield "\n" + held.replace("\n", "")


def _width(lines: Sequence[str]) -> int:
    """Return the width at which lines were cut, or 0. A few may be longer, such as a reporter's own."""
    counts, longer = Counter(map(len, lines)), 0
    for width in sorted(counts, reverse=True):
        count = counts[width]
        # Wrapping at spaces leaves most lines a little short.
        nearly_full = sum(counts[width - each] for each in range(1, _LONGEST_WORD))
        is_common = count > 2 * longer and (count > 1 or width in _USUAL_WIDTHS)
        if width in _WIDTHS and is_common and nearly_full <= 2 * count:
            return width
        longer += count
    return 0
