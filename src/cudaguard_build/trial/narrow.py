"""Finds the part of a failing command that causes its error, by running it again without that part."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from ..machine.machine import Machine
from ..machine.tool_output import error_line
from ..simulate.trial_result import Culprit
from .arguments import Option, pieces

_T = TypeVar("_T")
_VARIABLES = re.compile(
    r"TMPDIR|CPATH|C(PLUS)?_INCLUDE_PATH|GCC_EXEC_PREFIX|COMPILER_PATH|NVCC_CCBIN|LD_PRELOAD|(LD_)?LIBRARY_PATH"
)
_MAX_SUSPECTS = 4
_FILES_AND_NUMBERS = r"\S*(?:/|tmpxft|\.(?:cu|cubin|ptx|fatbin|ii|cpp|c|o|s)\b)\S*|\d+"


def is_same_error(output: str | None, first: str) -> bool:
    """Return whether two runs have failed in the same way, ignoring file names and numbers."""

    def gist(text: str) -> str:
        return re.sub(_FILES_AND_NUMBERS, "", error_line(text))

    return output is not None and gist(output) == gist(first)


def first_failing(items: Sequence[_T], fails: Callable[[Sequence[_T]], bool]) -> _T | None:
    """Return the last item of the shortest failing prefix, or None if that is empty. The whole must fail."""
    if not items or fails(()):
        return None
    low, high = 0, len(items)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if fails(items[:middle]) else (middle, high)
    return items[high - 1]


def culprit_option(
    options: Sequence[Option],
    candidates: Sequence[Option],
    output: str,
    fails: Callable[[Sequence[Option]], bool],
) -> Option | None:
    """Return the one of `candidates` without which the options do not fail in that way."""

    def fails_with(kept: Sequence[Option]) -> bool:
        return fails([each for each in options if each in kept or each not in candidates])

    distinct = list(dict.fromkeys(candidates))
    for suspect in [each for each in distinct if _named_piece(each, output)][:_MAX_SUSPECTS]:
        if not fails_with([each for each in distinct if each != suspect]):
            return suspect
    return first_failing(distinct, fails_with)


def as_culprit(option: Option, output: str) -> Culprit:
    """Return an option as it was written or, if it passes several on, only the one that the error names."""
    flags = [each for each in pieces(option) if each.startswith("-")]
    named = _named_piece(option, output) if len(flags) > 1 else None
    return Culprit("flag", named or " ".join(option))


def culprit_variable(machine: Machine, fails: Callable[[Mapping[str, None]], bool]) -> Culprit | None:
    """Return the environment variable without which a command does not fail in that way."""
    names = [name for name in machine.env if _VARIABLES.fullmatch(name) and machine.env[name]]
    culprit = first_failing(names, lambda kept: fails({name: None for name in names if name not in kept}))
    return Culprit("variable", culprit) if culprit else None


def _named_piece(option: Option, output: str) -> str | None:
    def is_named(piece: str) -> bool:
        name = piece.partition("=")[0]
        pattern = rf"(?<!\w){re.escape(name if len(name) < 5 else name.lstrip('-'))}(?![\w-])"
        return piece.startswith("-") and bool(re.search(pattern, error_line(output)))

    return next(filter(is_named, pieces(option)), None)
