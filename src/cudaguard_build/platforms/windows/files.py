"""The files that the DLL loader sees. Their names match in any letter case."""

import fnmatch
import os
from collections.abc import Callable, Mapping
from dataclasses import replace

from ...formats.elf.binary import BadFile, Binary
from ...machine.files import Disk, Files


def path_key(path: str) -> str:
    """Return a key that is the same for every spelling of a path."""
    return os.path.normpath(path).lower()


class DllFiles(Files):
    def __init__(
        self, disk: Disk, *, vanishes: Callable[[str], bool] | None = None, intact: Mapping[str, object] = {}
    ) -> None:
        super().__init__(disk, vanishes=vanishes, intact=intact)
        self._by_path: dict[str, Binary] = {}

    def matching(self, directory: str, pattern: str) -> list[str]:
        home = path_key(directory)
        planned = (x.path for key, x in self._by_path.items() if os.path.dirname(key) == home)
        names = fnmatch.filter({*self.disk.fs.names(directory), *map(os.path.basename, planned)}, pattern)
        paths = (os.path.normpath(os.path.join(directory, name)) for name in sorted(names, key=str.lower))
        return [path for path in paths if not self._vanishes or self.open(path)]

    def plan(self, binary: Binary, *, aliases: bool = True) -> None:
        self._by_path[path_key(binary.path)] = replace(binary, path=os.path.normpath(binary.path))

    def open(self, path: str) -> Binary | BadFile | None:
        if planned := self._by_path.get(path_key(path)):
            return planned
        return None if self._vanishes and self._vanishes(path) else self.disk.read(os.path.normpath(path))
