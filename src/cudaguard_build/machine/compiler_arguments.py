"""The parts of a compiler's command line that mean the same in any build: launchers, files and includes."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from .. import limits
from ..errors import CannotCheck
from ..local_files import read_text

COMPILER_CACHES = ("ccache", "sccache")
PASSES_NEXT_ON = re.compile(r"-(X\w+|-[a-z]+-options|mllvm)")  # to another tool, as -Xcompiler does
_NVCC_OPTIONS_FILE = ("--options-file", "-optf")
_HOST_COMPILER_OPTIONS = ("-ccbin", "--compiler-bindir")
_INCLUDE = re.compile(r"(-I|--include-path|-iquote|(-isystem|-idirafter|--system-include))=?")


def expand_response_files(words: Sequence[str], directory: str, earlier_steps: str = "") -> list[str]:
    """Return the words with each response file replaced by its contents. Raises CannotCheck.

    `earlier_steps` is the text of commands that have yet to run, and that may write a file that they name.
    """
    pending, expanded, files = list(reversed(words)), [], 0
    while pending:
        word = pending.pop()
        option, _, names = word.partition("=")
        if option in _NVCC_OPTIONS_FILE:
            names = names or (pending.pop() if pending else "")
            pending += (f"@{each}" for each in reversed(names.split(",")))
        elif not word.startswith("@"):
            expanded.append(word)
        elif (files := files + 1) > limits.NESTING:
            raise limits.exceeded("a command", limits.NESTING, "response files")
        else:
            pending += reversed(_read_response_file(word[1:], directory, earlier_steps))
    return expanded


def _read_response_file(name: str, directory: str, earlier_steps: str) -> list[str]:
    path = os.path.join(directory, name)
    if not os.path.isfile(path) or os.path.basename(name) in earlier_steps:
        raise CannotCheck(f"the response file {name} has not been generated yet")
    if len(text := read_text(path, limits.TEXT_BYTES + 1)) > limits.TEXT_BYTES:
        raise limits.exceeded(name, limits.TEXT_BYTES, "bytes")
    try:
        return shlex.split(text.partition("\0")[0])
    except ValueError as error:
        raise CannotCheck(f"the response file {name} cannot be read: {error}") from None


def named_include_directories(words: Sequence[str], directory: str) -> Iterator[tuple[str, bool]]:
    """Yield each include directory in the words of a command, and whether it is for system headers."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if match := _INCLUDE.match(word):
            value = word[match.end() :] or following
            is_list = "," in value and not os.path.exists(os.path.join(directory, value))  # nvcc accepts one
            for name in value.split(",") if is_list else [value]:
                yield os.path.join(directory, name), bool(match[2])


def host_compiler_in(flags: Sequence[str]) -> str | None:
    """Return the host compiler that nvcc's flags name. The last one counts."""
    named = None
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        option, equals, value = flag.partition("=")
        if option in _HOST_COMPILER_OPTIONS:
            named = value if equals else following
    return named
