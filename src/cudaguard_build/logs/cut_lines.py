"""Joins the lines that a terminal has cut at its last column, even in the middle of a word."""

from collections import Counter
from collections.abc import Callable, Sequence

_WIDTHS = range(40, 400)
_USUAL_WIDTHS = (80, 100, 120, 132)  # one line of such a width is enough
_LONGEST_WORD = 12
_SAME_START = 4


def rejoined(text: str, starts_a_line: Callable[[str], object]) -> str:
    """Return the text with its cut lines whole."""
    lines = text.replace("\r\n", "\n").expandtabs().split("\n")
    if not (width := _width(lines)):
        return text
    whole: list[list[str]] = []
    for before, line in zip(["", *lines], lines, strict=False):
        # Lines that are alike by nature, such as a build's progress, also start alike.
        if (
            len(before) == width
            and not line.startswith(whole[-1][0][:_SAME_START])
            and not starts_a_line(line)
        ):
            whole[-1].append(line)
        else:
            whole.append([line])
    return "\n".join(map("".join, whole))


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
