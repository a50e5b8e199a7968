"""The programs, libraries and unusable files that the models work on."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from .symbols import SymbolTable

NOT_FOUND = "cannot open shared object file: No such file or directory"
CRASH = "Bus error"


@dataclass(frozen=True, eq=False)
class Binary:
    """A program or shared library, read from a file or planned from a link line."""

    path: str
    arch: str
    is_program: bool = False
    soname: str | None = None
    needed: tuple[str, ...] = ()
    delayed: tuple[str, ...] = ()  # the DLLs that it opens at their first call
    rpath: str | None = None
    runpath: str | None = None
    interpreter: str | None = None
    filters: tuple[str, ...] = ()
    bind_now: bool = False
    no_default_dirs: bool = False
    no_dlopen: bool = False
    versions: frozenset[str] = frozenset()
    version_needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sections: Literal["whole", "cut", "none"] = "whole"  # which a linker reads and ld.so does not
    # Only an existing file has these four.
    real_path: str = ""
    file: str = ""  # where this computer reads its contents, whichever `path` it is shown at
    symbols: SymbolTable | None = None
    inode: tuple[int, int] | None = None
    # Only a planned binary has the rest.
    target: str | None = None
    alike: tuple[str, ...] = ()  # other targets that it stands for
    linked_against: Mapping[str, "Binary"] = field(default_factory=dict)
    unused: frozenset[str] = frozenset()
    measured: frozenset[str] = frozenset()  # the libraries whose `version_needs` a trial link has shown

    @property
    def planned(self) -> bool:
        return self.target is not None

    @property
    def title(self) -> str:
        return self.target or os.path.basename(self.path)

    @property
    def identity(self) -> object:
        """Equal for two paths to one file."""
        return self.inode or self.path

    def is_same_file(self, other: "Binary") -> bool:
        return self.identity == other.identity


@dataclass(frozen=True)
class BadFile:
    """Something under a library's name that is not a usable library.

    `loader` is what ld.so does on finding it: skip it, abandon this list of directories, or fail. Each linker
    decides by its `kind`, and accepts it if it is `linkable`.
    """

    path: str
    what: str
    loader: Literal["skip", "abandon", "fail"]
    loader_says: str = NOT_FOUND
    kind: Literal["unopenable", "directory", "32-bit", "foreign", "corrupt", "hollow", "other"] = "other"
    linkable: Binary | None = None
    is_empty: bool = False


def stand_in(path: str, arch: str) -> Binary:
    """Return a library that cannot be read yet, and is assumed to load and to define every symbol."""
    name = os.path.basename(path)
    return Binary(path, arch, soname=name, target=name)
