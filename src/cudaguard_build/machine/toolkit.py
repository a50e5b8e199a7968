"""A CUDA toolkit and the directories that it consists of."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..filesystem import FileSystem

# In a toolkit from install-toolkit: its record, and the directory with a gcc and a g++ that its nvcc accepts.
INSTALL_RECORD, HOST_DIRECTORY = "cudaguard-install.json", "host"


@dataclass(frozen=True)
class Toolkit:
    fs: FileSystem = field(compare=False, repr=False)
    root: str
    nvcc: str
    version: tuple[int, ...] | None
    include_dirs: tuple[str, ...]
    library_dirs: tuple[str, ...]  # in the order in which CMake looks
    link_dirs: tuple[str, ...] = ()  # nvcc's own -L directories, known only if nvcc was run

    def library(self, name: str) -> str | None:
        stubs = [f"{directory}/stubs" for directory in self.library_dirs]
        paths = (os.path.join(directory, name) for directory in (*self.library_dirs, *stubs))
        return next(filter(self.fs.exists, paths), None)

    def holds(self, path: str) -> bool:
        own = self.library(os.path.basename(path))
        return own is not None and self.fs.resolve(own) == self.fs.resolve(path)


@dataclass(frozen=True)
class NvccCandidate:
    nvcc: str
    found_by: str
    usable: bool  # CMake would take it as the compiler, unless it finds another first


def existing_dirs(fs: FileSystem, paths: Iterable[str]) -> tuple[str, ...]:
    """Return the paths that are directories, with only the first name of each."""
    unique: dict[str, str] = {}
    for path in filter(fs.is_dir, paths):
        unique.setdefault(fs.resolve(path), path)
    return tuple(unique.values())
