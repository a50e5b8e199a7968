"""Follows the #include lines of a project's sources, without regard to #if. The preprocessor confirms."""

import os
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ..local_files import read_bytes
from ..machine.machine import Machine

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*([<"])([^>"\n]{1,200})[>"]')
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(if|endif|include)(.*)")
_LARGEST_SOURCE = 4 << 20
_SYSTEM = ("/usr/local/include", "/usr/include")


class Reach(NamedTuple):
    """What one source may include."""

    files: list[str]  # itself and the project's headers
    size: int  # of those, in bytes
    outside: tuple[str, ...]  # the headers that are not the project's, as they are written
    unfound: tuple[str, ...]  # those of them that are not found in any searched directory


class Includes:
    """Reads each file once. `toolkit` are nvcc's own include directories, which are not followed."""

    def __init__(self, machine: Machine, toolkit: Sequence[str]) -> None:
        variables = ("CPATH", "CPLUS_INCLUDE_PATH")
        self._system = (*(x for name in variables for x in machine.entries(name)), *_SYSTEM)
        self._toolkit = tuple(toolkit)
        self.sizes: dict[str, int] = {}  # of every file that was read
        self._names = cache(self._read)
        self._edges = cache(self._resolve)
        self._is_file = cache(os.path.isfile)
        self._is_foreign = cache(self._is_toolkit_or_system_dir)

    def of(self, source: str, directories: tuple[str, ...], *, is_cuda: bool) -> Reach:
        files, seen = [source], {source}
        outside: dict[str, bool] = {}
        for path in files:
            own, others = self._edges(path, directories, is_cuda)
            outside.update(others)
            files += (each for each in own if each not in seen)
            seen.update(own)
        unfound = (name for name, is_found in outside.items() if not is_found)
        return Reach(files, sum(self.sizes[each] for each in files), tuple(outside), tuple(unfound))

    def names(self, path: str) -> list[str]:
        """Return the headers that a file itself includes."""
        return [name for _, name in self._names(path)]

    def _read(self, path: str) -> list[tuple[bool, str]]:
        text = read_bytes(path, _LARGEST_SOURCE)
        self.sizes[path] = len(text)
        return [(mark == b'"', os.fsdecode(name)) for mark, name in dict.fromkeys(_INCLUDE.findall(text))]

    def _resolve(
        self, path: str, directories: tuple[str, ...], is_cuda: bool
    ) -> tuple[list[str], dict[str, bool]]:
        own, outside = [], {}
        searched = (*directories, *(self._toolkit if is_cuda else ()), *self._system)
        for is_quoted, name in self._names(path):
            places = (os.path.dirname(path), *searched) if is_quoted else searched
            home = next((each for each in places if self._is_file(f"{each}/{name}")), None)
            if home and not self._is_foreign(home):
                own.append(os.path.normpath(f"{home}/{name}"))
            else:
                outside[name] = bool(home)
        return list(dict.fromkeys(own)), outside

    def _is_toolkit_or_system_dir(self, directory: str) -> bool:
        signs = ("cuda_runtime_api.h", "../cuda_runtime_api.h")
        is_known = directory in (*self._toolkit, *self._system)
        return is_known or any(os.path.exists(f"{directory}/{each}") for each in signs)


def always_includes(path: str, header: str) -> bool:
    """Return whether a file includes a header outside any #if."""
    depth = 0
    for directive, rest in _DIRECTIVE.findall(read_bytes(path, _LARGEST_SOURCE)):
        depth += {b"if": 1, b"endif": -1}.get(directive, 0)
        if not depth and directive == b"include" and os.fsencode(header) in rest:
            return True
    return False
