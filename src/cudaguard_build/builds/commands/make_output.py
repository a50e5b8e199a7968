"""Reads the commands that `make -n` prints."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache

from .makefiles import lines_that_may_fail, matches, read_makefiles
from .shell import Step

_MESSAGE = re.compile(r"(?:g?make|ninja)(?:\[\d+\])? ?: (.*)")
_CALLS_MAKE = re.compile(r"(cd \S+ *(&&|;) *)?(\S*/)?g?make( [^;&|]*)?")  # whose own commands follow
# In any language, the only messages that quote a directory are those on entering and on leaving it.
_DIRECTORY = re.compile("[`'\"\u2018\u201c\u201e\u00ab]\\s?(/.*?)\\s?['\"\u2019\u201c\u201d\u00bb]")
_IN_ENGLISH = re.compile(r"(?:Entering|Leaving) directory [`'\u2018](.*)['\u2019]")


def printed_steps(output: str, top: str, makefile: str | None = None) -> Iterator[Step]:
    """Yield the steps of a dry run that began in `top`.

    Which of them may fail is read from the text of the `makefile`, or else from that in each directory.
    """

    @cache
    def tolerated(directory: str) -> Sequence[Sequence[str]]:
        return lines_that_may_fail(read_makefiles(directory).text if makefile is None else makefile)

    entered: list[str] = []
    lines = re.split(r"(?<!\\)\n", output)
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        directory = entered[-1] if entered else top
        if message := _MESSAGE.fullmatch(line):
            _track_directory(entered, message[1], top)
        elif line.strip() and not (_CALLS_MAKE.fullmatch(line) and _MESSAGE.fullmatch(following)):
            may_fail = any(matches(parts, line) for parts in tolerated(directory))
            yield Step(re.sub(r"^\[\d+/\d+\] ", "", line), directory, may_fail)


def _track_directory(entered: list[str], message: str, top: str) -> None:
    english = _IN_ENGLISH.fullmatch(message)
    if not (named := english or _DIRECTORY.search(message)):
        return
    path = os.path.normpath(os.path.join(top, named[1]))
    if message.startswith("Leaving") if english else entered[-1:] == [path]:
        if path in entered:
            del entered[len(entered) - 1 - entered[::-1].index(path)]
    elif english or os.path.isdir(path):
        entered.append(path)
