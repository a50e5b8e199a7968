"""The files that the models see: those on the disk, under those that the build will write."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ..formats.cuda_release import add_on_major, cuda_release
from ..formats.elf.binary import BadFile, Binary
from ..formats.elf.symbols import Reference
from ..formats.sections import read_binary
from .machine import list_dir


class Disk:
    """Remembers what was read, for as long as one check lasts."""

    def __init__(self) -> None:
        self.read = cache(self._read)
        self.real_path = cache(os.path.realpath)
        self.add_on_major = cache(add_on_major)
        self.is_dir = cache(os.path.isdir)
        self.unresolved_cache: dict[object, tuple[list[Reference], list[Reference]]] = {}
        self.tables: dict[object, Any] = {}  # the imports and exports of PE files
        self._by_inode: dict[object, Binary] = {}
        self._releases: dict[object, tuple[int, ...]] = {}

    def cuda_release(self, binary: Binary) -> tuple[int, ...]:
        key = (binary.identity, binary.title)  # a wheel's member has one name here and one once installed
        if key not in self._releases:
            self._releases[key] = cuda_release(binary)
        return self._releases[key]

    def _read(self, path: str) -> Binary | BadFile | None:
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(path)
            if known := self._by_inode.get((status.st_dev, status.st_ino)):
                return replace(known, path=path)
        result = read_binary(path)
        if isinstance(result, Binary) and result.inode:
            self._by_inode[result.inode] = result
        return result


class Files:
    """The disk as it will stand, with the binaries that are planned.

    `links` are the symlinks that a fix would make, and `vanishes` is true of a path that will be gone.

    `intact` gives, by name, the identity of each library of a wheel that is as it was installed.
    """

    def __init__(
        self,
        disk: Disk,
        *,
        links: Mapping[str, str] = {},
        vanishes: Callable[[str], bool] | None = None,
        intact: Mapping[str, object] = {},
    ) -> None:
        self.disk = disk
        self.intact = intact
        self._links = links
        self._vanishes = vanishes
        self._planned: dict[str, dict[str, Binary]] = {}

    def exists(self, path: str) -> bool:
        return os.path.exists(self._links.get(path, path))

    def matching(self, directory: str, pattern: str) -> list[str]:
        real = self.disk.real_path(directory)
        names = {*list_dir(directory), *(name for name, homes in self._planned.items() if real in homes)}
        paths = (f"{directory}/{name}" for name in sorted(fnmatch.filter(names, pattern)))
        return [path for path in paths if not self._vanishes or self.open(path)]

    def plan(self, binary: Binary, *, aliases: bool = True) -> None:
        """Show a binary at its path, and with `aliases` under the symlinks that CMake makes beside it."""
        directory, name = os.path.split(binary.path)
        for alias in {name, binary.soname or name, re.sub(r"(?<=\.so)\..*", "", name)} if aliases else [name]:
            self._planned.setdefault(alias, {})[self.disk.real_path(directory)] = binary

    def place(self, copies: Iterable[tuple[str, str]]) -> None:
        """Show each library of the disk, the second of a pair, at the place that it will be copied to."""
        for place, source in copies:
            if isinstance(library := self.disk.read(source), Binary):
                self.plan(replace(library, path=place), aliases=False)

    def open(self, path: str) -> Binary | BadFile | None:
        directory, _, name = path.rpartition("/")
        if name in self._planned and (binary := self._planned[name].get(self.disk.real_path(directory))):
            return binary
        if self._vanishes and self._vanishes(path):
            return None
        start, up, _ = path.partition("/../")
        if up and not os.path.exists(start) and self._is_planned_directory(start):
            path = f"{self.disk.real_path(directory)}/{name}"  # the kernel cannot go through it yet
        return self.disk.read(self._links.get(path, path))

    def _is_planned_directory(self, path: str) -> bool:
        real = self.disk.real_path(path)
        return any(real in homes for homes in self._planned.values())
