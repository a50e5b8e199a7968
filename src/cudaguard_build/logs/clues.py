"""Finds the failure messages in a log, and the facts around them."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import BinaryIO

from ..credentials import mask_credentials
from .clue import Clue
from .facts import FACTS, after_the_success, owner_of_file
from .libraries import READERS, Paths, Reader
from .patterns import Pattern, Text
from .signatures import SIGNATURES
from .stream import windows

_ByKind = list[tuple[str, Pattern]]
_MAX_OF_A_KIND = 200
_MAX_IN_A_WINDOW = 2000
_MAX_OF_A_FACT = 20
_LONGEST_QUOTE = 240
_MASKED_AROUND = 8192
_ERROR_WORDS = ("error", "exception", "fatal", "failed", "failure", "unable to", "could not")
# Not in a flag, a file's name or a call.
_ERROR = re.compile(rf"(?:{'|'.join(_ERROR_WORDS)})(?<!-werror)(?![\w=/(-]|\.\w)")
_ONLY_A_STATUS = ("-- ", "FAILED: ", "make", "gmake")
_CUDA_TERM = re.compile(r"cuda|nvcc|cudnn|cublas|nvidia|nvrtc|nccl|nvml|ptxas|\.cuh?\b")
_EXCEPTION = re.compile(r"Error: [^\n]{0,160}|CMake Error at \S{1,300} \(message\): (?:(?!-- ).){0,160}")
_BUILD_DIRS = (
    r"/cmakefiles/cmake(?:scratch|tmp|error|output)",
    r"files have been written to: (/\S{1,400})",
)
_ENDING = 400
_GPU_TERM = re.compile(
    rf"{_CUDA_TERM.pattern}|gpu|torch|device|kernel|operator|\.so\b|dll|none|provider", re.IGNORECASE
)


@cache
def _patterns() -> tuple[list[tuple[Pattern, Reader]], _ByKind, _ByKind]:
    """Return the patterns of the readers, the signatures and the facts."""
    readers = [*READERS, *((each, _build_dir) for each in _BUILD_DIRS)]
    return (
        [(Pattern(pattern), read) for pattern, read in readers],
        [(kind, Pattern(each)) for kind, signature in SIGNATURES.items() for each in signature.says],
        [(kind, Pattern(each)) for kind, patterns in FACTS.items() for each in patterns],
    )


def find_clues(source: BinaryIO) -> list[Clue]:
    """Return a log's clues in a fixed order, so that they do not depend on how it was pasted."""
    readers, signatures, facts = _patterns()
    found: dict[str, dict[Clue, None]] = {}
    paths, ending = Paths(), ""
    for text in map(Text, windows(source)):
        for pattern, read in readers:
            for match in islice(pattern.matches(text), _MAX_IN_A_WINDOW):
                for clue in read(text, match, paths):
                    alike = found.setdefault(clue.kind, {})
                    if len(alike) < _MAX_OF_A_KIND and clue not in alike:
                        alike[_without_credential(clue, text.before(match) + text.original(match))] = None
        for kind, pattern in signatures:
            for match in islice(pattern.matches(text), 1):
                names = (name for name, value in match.groupdict().items() if value)
                fields = tuple((_fact_name(name), text.original(match, name)) for name in names)
                detail = fields[0][1] if fields else ""
                fields += owner_of_file(text.before(match) + text.original(match))
                found.setdefault(kind, {})[Clue(kind, detail=detail, fields=fields)] = None
        signatures = [each for each in signatures if each[0] not in found]
        for kind, pattern in facts:
            for match in islice(pattern.matches(text), _MAX_OF_A_FACT):
                detail = text.original(match, 1) if match.groups() else ""
                found.setdefault(kind, {})[Clue(kind, detail=detail)] = None
        facts = [each for each in facts if each[0] not in found]
        if "error-line" not in found and (line := _error_line(text)):
            found["error-line"] = {Clue("error-line", detail=line): None}
        start = max(0, *map(text.window.text.rfind, ("Error: ", "CMake Error at ")))
        if last := _EXCEPTION.match(text.window.text, start):
            relation = "" if _GPU_TERM.search(last[0]) else "unrelated"
            found["exception"] = {Clue("exception", detail=relation): None}
        ending = text.window.text[-_ENDING:]
    after_success = after_the_success(ending)
    if after_success is not None and not _ERROR.search(after_success):
        found["success"] = {Clue("success"): None}
    return sorted(clue for alike in found.values() for clue in alike)


def _fact_name(group: str) -> str:
    """Return torch_cuda for torchCuda. A group's name cannot have an underscore, which a pattern may omit."""
    return re.sub("[A-Z]", r"_\g<0>", group).lower()


def _without_credential(clue: Clue, context: str) -> Clue:
    """Return the clue without its path if the context shows that the path is part of a credential."""
    is_secret = clue.path and clue.path in context and clue.path not in mask_credentials(context)
    return clue._replace(path="") if is_secret else clue


def _build_dir(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    directory = text.original(match, 1) if match.groups() else paths.at_the_end(text.before(match))
    yield Clue("build-folder", detail=directory)


def _error_line(text: Text) -> str:
    """Return the first error line that mentions CUDA."""
    if not any(text.has(word.partition(" ")[0]) for word in _ERROR_WORDS):
        return ""
    lines, lower, end = text.window.lines, text.window.lines.lower(), 0
    while match := _ERROR.search(lower, end):
        before = lines[max(match.start() - _LONGEST_QUOTE // 2, 0) : match.start()].rpartition("\n")[2]
        rest = lines[match.start() : match.start() + _LONGEST_QUOTE].partition("\n")[0]
        line, end = " ".join((before + rest).split()), match.start() + len(rest)
        if _CUDA_TERM.search(line.lower()) and not line.startswith(_ONLY_A_STATUS):
            return _quote_line(lines, match.start())
    return ""


def _quote_line(lines: str, position: int) -> str:
    """Return the part of a line around a position. All of it is masked first, so no credential is cut."""
    start = max(lines.rfind("\n", 0, position) + 1, position - _MASKED_AROUND)
    end = lines.find("\n", position)
    line = mask_credentials(lines[start : end if end >= 0 else None][: 2 * _MASKED_AROUND])
    position = min(len(mask_credentials(lines[start:position])), len(line))
    return " ".join(line[max(position - _LONGEST_QUOTE // 2, 0) :].split())[:_LONGEST_QUOTE]
