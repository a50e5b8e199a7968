"""A file system as the edits of a fix would leave it. Nothing is written."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from ..edits import (
    ChangePackage,
    CopyFiles,
    Edit,
    FileEdit,
    InstallToolkit,
    MakeLink,
    RemoveCacheFile,
    SetAside,
)
from ..filesystem import FileSystem


class _Entry(NamedTuple):
    kind: Literal["link", "copy", "pending", "removed"]
    source: str = ""


def _entries(edit: Edit) -> Iterator[tuple[str, _Entry]]:
    match edit:
        case MakeLink():
            yield edit.path, _Entry("link", edit.target)
        case RemoveCacheFile() | SetAside():
            yield edit.path, _Entry("removed")
        case CopyFiles():
            for source in edit.sources:
                yield os.path.join(edit.directory, os.path.basename(source)), _Entry("copy", source)
        case ChangePackage():
            yield from ((x, _Entry("pending" if edit.version else "removed")) for x in edit.libraries)
        case InstallToolkit():
            yield f"{edit.root}/bin/nvcc", _Entry("pending")


class OverlayFileSystem(FileSystem):
    def __init__(self, base: FileSystem, edits: Iterable[FileEdit]) -> None:
        self._base = base
        self._key = cache(lambda directory: os.path.normcase(base.resolve(directory)))
        self._by_name: dict[str, dict[str, _Entry]] = {}  # and then by directory
        self._added: dict[str, set[str]] = {}  # the new entries of each directory
        # A fix removes files before it adds any.
        pairs = (pair for edit in edits for pair in _entries(edit))
        for path, entry in sorted(pairs, key=lambda pair: pair[1].kind != "removed"):
            directory, name = os.path.split(path)
            self._by_name.setdefault(os.path.normcase(name), {})[self._key(directory)] = entry
            while name and entry.kind != "removed":
                self._added.setdefault(self._key(directory), set()).add(name)
                directory, name = os.path.split(directory)

    def _entry(self, path: str) -> _Entry | None:
        directory, name = os.path.split(path)
        by_directory = self._by_name.get(os.path.normcase(name))
        return by_directory.get(self._key(directory)) if by_directory else None

    def _follow(self, path: str, follow: bool = True) -> tuple[str, _Entry | None]:
        """Return the path that a new link or copy takes its content from, and the entry for that."""
        entry = self._entry(path)
        if entry and (entry.kind == "copy" or (entry.kind == "link" and follow)):
            path = os.path.join(os.path.dirname(path), entry.source)
            return path, self._entry(path)
        return path, entry

    def locate(self, path: str, *, follow: bool = True) -> str:
        source, entry = self._follow(path, follow)
        if entry:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return self._base.locate(source, follow=follow)

    def resolve(self, path: str) -> str:
        return self._base.resolve(self._follow(path)[0] if self._is(path, "link") else path)

    def _is(self, path: str, kind: str) -> bool:
        entry = self._entry(path)
        return bool(entry and entry.kind == kind)

    def is_pending(self, path: str) -> bool:
        source, entry = self._follow(path)
        return entry.kind == "pending" if entry else self._base.is_pending(source)

    def is_executable(self, path: str) -> bool:
        return self.is_pending(path) or super().is_executable(path)

    def mode(self, path: str, *, follow: bool = True) -> int:
        source, entry = self._follow(path, follow)
        if entry:
            return {"link": stat.S_IFLNK, "pending": stat.S_IFREG}.get(entry.kind, 0)
        return self._base.mode(source, follow=follow) or (
            stat.S_IFDIR if self._key(path) in self._added else 0
        )

    def names(self, directory: str) -> list[str]:
        kept = (x for x in self._base.names(directory) if not self._is(f"{directory}/{x}", "removed"))
        return sorted({*kept, *self._added.get(self._key(directory), ())})

    def kinds(self, directory: str) -> dict[str, bool]:
        return self._base.kinds(directory)

    def size(self, path: str) -> int | None:
        source, entry = self._follow(path)
        return None if entry else self._base.size(source)

    def allows(self, path: str, access: int) -> bool:
        source, entry = self._follow(path)
        return not entry and self._base.allows(source, access)

    def read_bytes(self, path: str, limit: int = 64 << 20) -> bytes:
        source, entry = self._follow(path)
        return b"" if entry else self._base.read_bytes(source, limit)

    def read_link(self, path: str) -> str | None:
        entry = self._entry(path)
        return (entry.source if entry.kind == "link" else None) if entry else self._base.read_link(path)
