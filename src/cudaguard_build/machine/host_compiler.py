"""The properties of a C++ compiler that are found by running it."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from ..formats.elf.binary import Binary
from .machine import Machine
from .versions import Version, numbers

# The newest GLIBCXX_3.4.N of each GCC release, from "ABI Policy and Guidelines" in the libstdc++ manual.
_NEWEST_OF_RELEASE = {7: 24, 8: 25, 9: 28, 10: 28, 11: 29, 12: 30, 13: 32, 14: 33, 15: 34}
_ELSEWHERE = (("/usr/bin", "g++*"), ("/opt/rh", "*/root/usr/bin/g++"))


@dataclass(frozen=True)
class HostCompiler:
    machine: Machine
    name: str

    @cached_property
    def path(self) -> str | None:
        return self.machine.which(self.name)

    def _ask(self, *arguments: str) -> str:
        return self.machine.run([self.path, *arguments]).stdout.strip() if self.path else ""

    @cached_property
    def version(self) -> str:
        return self._ask("-dumpversion")

    @cached_property
    def library_version(self) -> Version:
        """The newest GLIBCXX version of its libstdc++, or nothing if that is not a shared library."""
        path = self._ask("-print-file-name=libstdc++.so")
        library = self.machine.platform.read_binary(self.machine.fs, path) if os.path.isabs(path) else None
        names = library.versions if isinstance(library, Binary) else ()
        versions = (numbers(x.removeprefix("GLIBCXX_")) for x in names if x.startswith("GLIBCXX_3"))
        return max(versions, default=())

    @cached_property
    def headers_version(self) -> Version:
        """The newest GLIBCXX version that its headers use, or nothing for an unknown release."""
        macros = self._ask("-xc++", "-E", "-dM", "-include", "cstddef", os.devnull)
        release = re.search(r"_GLIBCXX_RELEASE (\d+)", macros)
        newest = release and _NEWEST_OF_RELEASE.get(int(release[1]))
        return (3, 4, newest) if newest else ()


def installed_compilers(machine: Machine, used: str | None) -> list[str]:
    """Return the other installed C++ compilers: GCC before clang, and the newest of each first."""
    patterns = [(x, f"{name}*") for x in machine.program_dirs() for name in ("*g++", "clang++")]
    found = [path for pattern in (*patterns, *_ELSEWHERE) for path in machine.fs.glob(*pattern)]
    plain = re.compile(rf"({machine.arch}-[\w-]*linux[\w-]*-)?(g|clang)\+\+(-[\d.]+)?")
    unique = {machine.fs.resolve(x): x for x in reversed(found) if plain.fullmatch(os.path.basename(x))}
    unique.pop(machine.fs.resolve(used or "/"), None)
    ranked = sorted(unique, key=lambda x: ("clang" not in x, numbers(x.rpartition("-")[2])), reverse=True)
    return [unique[real] for real in ranked]


def c_compiler_of(cxx: str) -> str:
    """Return the path of the C compiler that belongs to a g++ or a clang++."""
    directory, name = os.path.split(cxx)
    return os.path.join(directory, name.replace("clang++", "clang").replace("g++", "gcc"))
