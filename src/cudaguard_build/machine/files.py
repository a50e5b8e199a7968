"""The files that the models see: those on disk, overlaid with those that the build will write."""

import copy
import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from ..formats.cuda_release import add_on_major, cuda_release
from ..formats.elf.binary import BadFile, Binary, stand_in
from ..formats.elf.symbols import Reference
from .machine import Machine


class Disk:
    """Caches reads of a machine's files for the duration of one check."""

    def __init__(self, machine: Machine) -> None:
        self._attach(machine)
        self.unresolved_cache: dict[object, tuple[list[Reference], list[Reference]]] = {}
        self.tables: dict[object, Any] = {}  # the imports and exports of PE files
        self._by_inode: dict[object, Binary] = {}
        self._releases: dict[object, tuple[int, ...]] = {}
        self.add_on_major = cache(partial(add_on_major, machine.fs))

    def _attach(self, machine: Machine) -> None:
        self.machine, self.fs = machine, machine.fs
        self.read = cache(self._read)
        self.real_path = cache(machine.fs.resolve)
        self.is_dir = cache(machine.fs.is_dir)

    def of(self, machine: Machine) -> "Disk":
        """Return the disk of a changed machine. It shares the caches of file contents."""
        if machine.fs is self.fs:
            return self
        twin = copy.copy(self)
        twin._attach(machine)
        return twin

    def cuda_release(self, binary: Binary) -> tuple[int, ...]:
        key = (binary.identity, binary.title)  # a wheel's member has one name here and one once installed
        if key not in self._releases:
            self._releases[key] = cuda_release(binary)
        return self._releases[key]

    def is_damaged(self, file: BadFile, name: str) -> bool:
        """Return whether an unusable file, called `name`, was a program or library for this machine."""
        return file.loader == "fail" and self.machine.platform.was_loadable(self.machine, file, name)

    def _read(self, path: str) -> Binary | BadFile | None:
        if self.fs.is_pending(path):
            return replace(stand_in(self.real_path(path), self.machine.arch), path=path)
        status = self.fs.status(path)
        if known := status and self._by_inode.get((status.st_dev, status.st_ino)):
            return replace(known, path=path, file=self.fs.locate(path))
        result = self.machine.platform.read_binary(self.fs, path)
        if isinstance(result, Binary) and result.inode:
            self._by_inode[result.inode] = result
        return result


class Files:
    """The disk as it will be after the build, with the planned binaries.

    `vanishes` returns whether a path will be gone by then. `intact` maps the name of each wheel library that
    is unchanged since its installation to its identity.
    """

    def __init__(
        self, disk: Disk, *, vanishes: Callable[[str], bool] | None = None, intact: Mapping[str, object] = {}
    ) -> None:
        self.disk = disk
        self.intact = intact
        self._vanishes = vanishes
        self._planned: dict[str, dict[str, Binary]] = {}

    def matching(self, directory: str, pattern: str) -> list[str]:
        real = self.disk.real_path(directory)
        planned = (name for name, homes in self._planned.items() if real in homes)
        names = {*self.disk.fs.names(directory), *planned}
        paths = (f"{directory}/{name}" for name in sorted(fnmatch.filter(names, pattern)))
        return [path for path in paths if not self._vanishes or self.open(path)]

    def plan(self, binary: Binary, *, aliases: bool = True) -> None:
        """Add a binary at its path, and with `aliases` under the symlinks that CMake creates beside it."""
        directory, name = os.path.split(binary.path)
        for alias in {name, binary.soname or name, re.sub(r"(?<=\.so)\..*", "", name)} if aliases else [name]:
            self._planned.setdefault(alias, {})[self.disk.real_path(directory)] = binary

    def place(self, copies: Iterable[tuple[str, str]]) -> None:
        """Add the libraries that will be copied, given as (destination, source) pairs."""
        for place, source in copies:
            if isinstance(library := self.disk.read(source), Binary):
                self.plan(replace(library, path=place, file=""), aliases=False)

    def open(self, path: str) -> Binary | BadFile | None:
        directory, _, name = path.rpartition("/")
        if name in self._planned and (binary := self._planned[name].get(self.disk.real_path(directory))):
            return binary
        if self._vanishes and self._vanishes(path):
            return None
        start, up, _ = path.partition("/../")
        if up and not self.disk.fs.exists(start) and self._is_planned_directory(start):
            path = f"{self.disk.real_path(directory)}/{name}"  # the kernel cannot traverse it yet
        return self.disk.read(path)

    def _is_planned_directory(self, path: str) -> bool:
        real = self.disk.real_path(path)
        return any(real in homes for homes in self._planned.values())
