"""The files that the models see: those on the disk, under those that the build will write."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from ..elf.binary import BadFile, Binary
from ..elf.read import read_binary
from ..elf.symbols import Reference
from ..host import list_folder


class Disk:
    """Remembers what was read, for as long as one check lasts."""

    def __init__(self) -> None:
        self.read = cache(self._read)
        self.real_path = cache(os.path.realpath)
        self.is_folder = cache(os.path.isdir)
        self.unresolved_cache: dict[object, tuple[list[Reference], list[Reference]]] = {}
        self.intact: dict[str, object] = {}  # by name, the files of a wheel that is as it was installed
        self._by_inode: dict[object, Binary] = {}

    def _read(self, path: str) -> Binary | BadFile | None:
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(path)
            if known := self._by_inode.get((status.st_dev, status.st_ino)):
                return replace(known, path=path)
        result = read_binary(path)
        if isinstance(result, Binary):
            self._by_inode[result.inode] = result
        return result


class Files:
    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self._planned: dict[str, dict[str, Binary]] = {}
        self.links: dict[str, str] = {}  # symlinks that a fix would make
        self.vanishes: Callable[[str], bool] | None = None  # true of what will be gone by then

    def matching(self, folder: str, pattern: str) -> list[str]:
        real = self.disk.real_path(folder)
        names = {*list_folder(folder), *(name for name, homes in self._planned.items() if real in homes)}
        return [f"{folder}/{name}" for name in sorted(fnmatch.filter(names, pattern))]

    def plan(self, binary: Binary, *, aliases: bool = True) -> None:
        """With `aliases`, under the symlinks that CMake makes beside a library too."""
        folder, name = os.path.split(binary.path)
        for alias in {name, binary.soname or name, re.sub(r"(?<=\.so)\..*", "", name)} if aliases else [name]:
            self._planned.setdefault(alias, {})[self.disk.real_path(folder)] = binary

    def place(self, copies: Iterable[tuple[str, str]]) -> None:
        """Show each library of the disk, the second of a pair, at the place that it will be copied to."""
        for place, source in copies:
            if isinstance(library := self.disk.read(source), Binary):
                self.plan(replace(library, path=place), aliases=False)

    def open(self, path: str) -> Binary | BadFile | None:
        folder, _, name = path.rpartition("/")
        if name in self._planned and (binary := self._planned[name].get(self.disk.real_path(folder))):
            return binary
        if self.vanishes and self.vanishes(path):
            return None
        return self.disk.read(self.links.get(path, path))
