"""Finds the statements of a failure in a log.

No pattern depends on where lines begin or end, and Markdown may have eaten any underscore.
"""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from .. import catalog
from .signatures import SIGNATURES
from .stream import REACH, windows

_MOST_OF_A_KIND = 200
_LIBRARY = r"(lib[\w+-]{1,40}\.so(?:\.\d{1,4}){0,4})"
_PATH_BEFORE = re.compile(r"([^\s:'\"`(\[=]{1,400}):?\s{0,4}(?:error:\s)?$")
_START_OF_PATH = re.compile(r"/(?<![^\s'\"`(\[=]/)")
_MOST_STARTS = 4
_PATH = r"([^\s:,'\"`]{1,400})"
_OF_TORCH = re.compile(rf"_?{catalog.MANGLED_IN_TORCH}")
_JIT_RELEASE = re.compile(r"nvJitLink[A-Za-z]+_?(1\d)_?(\d{1,2})")
_NUMBER_LABELS = ("rror", "code", "status", "returned")


class Clue(NamedTuple):
    kind: str
    library: str = ""  # a SONAME where the log gives one
    path: str = ""  # the file that has the need
    detail: str = ""


class _Paths:
    """Reads the paths in one log. Where a path with a space or a quote begins, only the disk can tell."""

    def __init__(self) -> None:
        self._existing = lru_cache(256)(_existing)  # a log repeats its lines

    def before(self, match: re.Match[str]) -> str:
        """Return the path that stands right before a match, if any."""
        text = match.string[max(match.start() - REACH // 2, 0) : match.start()]
        words = text.rsplit(None, 2)[-2:]
        found = _PATH_BEFORE.search(
            words[-2] if words[-1:] == ["error:"] and len(words) > 1 else "".join(words[-1:])
        )
        return self.whole(text, found[1]) if found else ""

    def whole(self, text: str, tail: str) -> str:
        """Return the path in `text` whose last word is `tail`."""
        return self._existing(text[: text.rfind(tail)].rpartition("\n")[2], tail)


def _existing(line: str, tail: str) -> str:
    paths = (line[start.start() :] + tail for start in _START_OF_PATH.finditer(line))
    return next(filter(os.path.exists, itertools.islice(paths, _MOST_STARTS)), tail)


_Reader = Callable[[re.Match[str], _Paths], Iterator[Clue]]


def _owner(symbol: str) -> str:
    library = catalog.library_of_symbol(symbol)
    return f"lib{library.stem}.so" if library else ""


def _undefined_at_link(match: re.Match[str], paths: _Paths) -> Iterator[Clue]:
    version = match[2] or match[3] or ""
    library = version if catalog.is_cuda_library(version) else _owner(match[1])
    path = paths.before(match) if "reference" in match[0] else ""
    if library:
        yield Clue("link", library, path if re.search(r"\.so[.\d]*$", path) else "")


def _undefined_symbol(match: re.Match[str], paths: _Paths) -> Iterator[Clue]:
    symbol, version, path = match[1], match[2] or match[3] or "", paths.before(match)
    library = version if catalog.is_cuda_library(version) else _owner(symbol)
    if re.search(r"(lld|mold)$", path) or (library and match[2]):
        yield from [Clue("link", library)] if library else ()
    elif _OF_TORCH.match(symbol):
        yield Clue("torch-abi", "", path, "old" if "Ss" in symbol else "C++11" if "cxx11" in symbol else "")
    elif library == "libcuda.so" and re.search(r"cuda_?utils|triton_?launcher", path):
        yield Clue("triton", library, path)
    elif library:
        release = _JIT_RELEASE.search(symbol)
        yield Clue("symbol", library, path, f"{release[1]}.{release[2]}" if release else "")


def _of_library(kind: str, path_group: int = 0) -> _Reader:
    def clues(match: re.Match[str], paths: _Paths) -> Iterator[Clue]:
        name = match[1] if match[1].startswith("lib") else f"lib{match[1]}.so"
        if catalog.is_cuda_library(name):
            yield Clue(kind, name, match[path_group] if path_group else "")

    return clues


def _not_loaded(match: re.Match[str], paths: _Paths) -> Iterator[Clue]:
    before = match.string[max(match.start() - REACH // 2, 0) : match.start()]
    named = re.search(_LIBRARY + r"$", before[-80:])
    program = (
        re.search(_PATH + r": error while loading shared libraries: \S+$", before)
        if "while" in before
        else None
    )
    if named and catalog.is_cuda_library(named[1]):
        is_missing = "cannot open" in match[0] or "not found" in match[0]
        yield Clue(
            "load" if is_missing else "bad-file", named[1], paths.whole(before, program[1]) if program else ""
        )


def _numbered(match: re.Match[str], paths: _Paths) -> Iterator[Clue]:
    """Yield a CUDA error number. Other tools have such numbers too, so a word of CUDA's must precede it."""
    before = re.split(r"[\n\d]", match.string[max(match.start() - 70, 0) : match.start()])[-1]
    if re.search("CUDA|cuda|cu[A-Z]", before):
        yield Clue(f"error-{match[1]}")


def _context(kind: str) -> _Reader:
    def clues(match: re.Match[str], paths: _Paths) -> Iterator[Clue]:
        path = match[1] if match.groups() else paths.before(match) + match[0].rstrip("/")
        yield Clue(kind, path=path)

    return clues


_SYMBOL = r"[`'\"]?([\w.]{1,600})(?:@@?([\w.+-]{1,60}))?"
# Each with a word that a window must hold for the pattern to be worth running.
_PATTERNS: list[tuple[str, str, _Reader]] = [
    (
        "undefined",
        rf"undefined\sreference(?:\sto|:|\sdue\sto\s\S{{1,40}}:)\s{{1,4}}{_SYMBOL}(?:',\sversion\s'{_LIBRARY})?",
        _undefined_at_link,
    ),
    (
        "undefined",
        rf"undefined\ssymbol:\s(?:\S{{1,400}}\.o:\s)?{_SYMBOL}(?:,\sversion\s{_LIBRARY})?",
        _undefined_symbol,
    ),
    ("needed by", rf"{_LIBRARY}, needed by {_PATH}, not found", _of_library("link", 2)),
    (" -l", r"(?:cannot find|unable to find library) -l(\w{1,40})", _of_library("no-flag")),
    ("library not found", r"library not found: (\w{1,40})", _of_library("no-flag")),
    (".so", r": (?:cannot open shared object|file too short|invalid ELF header)| => not found", _not_loaded),
    ("version", rf"version [`'\"]?{_LIBRARY}['\"]? not found", _of_library("version")),
    *((word, rf"{word}\W{{0,4}}(34|35|209|222|803|804)\b(?!\.\d)", _numbered) for word in _NUMBER_LABELS),
    ("-packages/", r"/(?:site|dist)-packages/", _context("site")),
    ("ldd ", rf"\bldd {_PATH}", _context("file")),
    ("/nvcc ", r"(?<![^\s'\"])(/[^\s'\"]{0,400}/nvcc)(?= -| \S+\.cu)", _context("nvcc")),
    ("nvcc ", r"(?<![^\s'\"])(nvcc)(?= -| \S+\.cu)", _context("nvcc-on-path")),
    ("-I/", r"(?<!\S)-I(/[^\s'\"]{0,400})/include(?!\S)", _context("include-root")),
    ("cpp_extension", r"torch/utils/(cpp_extension)\.py", _context("torch-build")),
    ("CMake Error", r"(CMake) Error", _context("cmake")),
    ("load_backend", rf"backend from {_PATH}", _context("backend")),
]


def find_clues(source: BinaryIO) -> list[Clue]:
    """Return a log's clues in a fixed order, so that they do not depend on how it was pasted."""
    patterns = [(word, re.compile(pattern), read) for word, pattern, read in _PATTERNS]
    signatures = [
        (kind, signature.words, re.compile(signature.pattern)) for kind, signature in SIGNATURES.items()
    ]
    found: dict[str, set[Clue]] = {}
    paths = _Paths()

    def matches(pattern: re.Pattern[str], text: str, start: int, end: int) -> Iterator[re.Match[str]]:
        return (match for match in pattern.finditer(text, start) if match.start() < end)

    for text, start, end in windows(source):
        for word, pattern, read in patterns:
            for match in matches(pattern, text, start, end) if word in text else ():
                for clue in read(match, paths):
                    if len(alike := found.setdefault(clue.kind, set())) < _MOST_OF_A_KIND:
                        alike.add(clue)
        for kind, words, pattern in signatures:
            if kind not in found and any(word in text for word in words.split("|")):
                for match in matches(pattern, text, start, end):
                    found.setdefault(kind, {Clue(kind, detail=next(filter(None, match.groups()), ""))})
    return sorted(clue for alike in found.values() for clue in alike)
