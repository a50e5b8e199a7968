"""A CMake build directory and its cache."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from ..cmake_values import is_off
from ..errors import InputError
from ..local_files import modified, read_text
from ..machine.machine import Machine
from ..protocol import File

_ENTRY = re.compile(r'^(?:"([^"]*)"|([^#/\n:=][^\n:=]*)):([A-Z]+)=(.*?)[ \t\r]*$', re.MULTILINE)


LAUNCHER = "CMAKE_CUDA_COMPILER_LAUNCHER"


class Entry(NamedTuple):
    type: str
    value: str


@dataclass(frozen=True)
class BuildDir:
    path: str
    cache: Mapping[str, Entry]
    version: str = ""  # of the CMake that is configuring it now

    def value(self, name: str) -> str:
        value = self.cache[name].value if name in self.cache else ""
        return "" if value.endswith("NOTFOUND") else value

    @property
    def source(self) -> str:
        return self.value("CMAKE_HOME_DIRECTORY")

    @property
    def cmake(self) -> str:
        return self.value("CMAKE_COMMAND")

    @property
    def generator(self) -> str:
        return self.value("CMAKE_GENERATOR")

    @property
    def is_skbuild(self) -> bool:
        return not is_off(self.value("SKBUILD"))

    @property
    def superbuild(self) -> str:
        """The build directory that has this one as an ExternalProject, if `cudaguard run` recorded it."""
        return self.value("_CUDAGUARD_SUPERBUILD")

    def file(self, which: File) -> str:
        """Return the path of one of the guard's own files."""
        return which.under(self.path)

    @property
    def compiler_files(self) -> str:
        """The directory in which CMake records what it has found out about the system and the compilers."""
        if self.version:
            return f"{self.path}/CMakeFiles/{self.version}"
        found = glob.glob(f"{glob.escape(self.path)}/CMakeFiles/[0-9]*/CMakeSystem.cmake")
        return os.path.dirname(max(found, key=modified, default=f"{self.path}/CMakeFiles/"))

    @property
    def is_cross_compiling(self) -> bool:
        return not is_off(_settings(f"{self.compiler_files}/CMakeSystem.cmake").get("CROSSCOMPILING", ""))

    def language_facts(self, language: str) -> dict[str, str]:
        """Return what CMake found out about one compiler, without the prefix CMAKE_<language>_."""
        return _settings(f"{self.compiler_files}/CMake{language}Compiler.cmake", f"{language}_")


def _settings(script: str, prefix: str = "") -> dict[str, str]:
    pattern = rf'^\s*set\(CMAKE_{re.escape(prefix)}(\w+) "?(.*?)"?\)$'
    return dict(re.findall(pattern, read_text(script), re.MULTILINE))


@contextmanager
def locked(build_dir: str) -> Iterator[None]:
    """Lock a directory against other guards. The lock is on the directory itself, so it leaves no file."""
    import fcntl  # not available on Windows

    with ExitStack() as stack:
        with suppress(OSError):  # NFS has no such lock
            descriptor = os.open(build_dir, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def read_build_dir(machine: Machine, given: str) -> BuildDir:
    path = os.path.normpath(machine.absolute(given))
    if not os.path.exists(path):
        raise InputError(f"{given} does not exist")
    cache = {
        quoted or plain: Entry(kind, value[1:-1] if re.fullmatch("'.*'", value) else value)
        for quoted, plain, kind, value in _ENTRY.findall(read_text(f"{path}/CMakeCache.txt"))
    }
    directory = BuildDir(path, cache)
    if not (directory.source and directory.generator and directory.cmake):
        raise InputError(f"{given} is not a CMake build directory: it has no usable CMakeCache.txt")
    configured_at = directory.value("CMAKE_CACHEFILE_DIR") or path
    if len({os.path.normcase(os.path.realpath(each)) for each in (configured_at, path)}) > 1:
        raise InputError(
            f"{given} was configured at {configured_at}, and CMake cannot use it from another path"
        )
    return BuildDir(configured_at, cache)
