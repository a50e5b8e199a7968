"""A tree of files, such as an image, as a process under chroot sees it."""

import contextlib
import errno
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from .. import local_files
from ..filesystem import FileSystem
from ..native import read_at
from .tree import Node

_MAX_LINKS = 40  # the kernel's limit for one path
_SHOWN_OF_A_DROPPED_FILE = 64  # zeros, enough for it to look like neither a program nor an empty file


class User(NamedTuple):
    uid: int = 0
    groups: frozenset[int] = frozenset()

    def may(self, node: Node, access: int) -> bool:
        """Return whether a node's permissions give this user an access such as os.R_OK."""
        if not self.uid:
            return node.is_dir or not access & os.X_OK or bool(node.mode & 0o111)
        uid, gid = node.owner
        return (node.mode >> (6 if uid == self.uid else 3 if gid in self.groups else 0)) & access == access


ROOT = User()


class Lookup(NamedTuple):
    path: str  # without symlinks
    node: Node | None
    error: int  # the first error number that the kernel would give, or 0


@dataclass(frozen=True, eq=False)
class RootedFileSystem(FileSystem):
    """Absolute symlinks start again at the root, and `..` stops there.

    `scratch` is a directory for the files that have to be located, and are not on disk as a whole.
    """

    root: Node
    scratch: str = ""
    user: User = ROOT

    def look_up(self, path: str, *, follow: bool = True) -> Lookup:
        names: list[str] = []
        nodes: list[Node | None] = [self.root]
        pending, links, error = path.split("/")[::-1], 0, 0 if path else errno.ENOENT
        while pending:
            name = pending.pop()
            if name == ".." and names:
                del names[-1], nodes[-1]
            if name in ("", ".", ".."):
                continue
            node, failure = self._entry(nodes[-1], name)
            if node and node.is_link and (pending or follow):
                if (links := links + 1) > _MAX_LINKS:
                    return Lookup("/".join(["", *names, name, *pending[::-1]]), None, error or errno.ELOOP)
                pending += reversed(node.source.split("/"))
                if node.source.startswith("/"):
                    del names[:], nodes[1:]
                continue
            error = error or failure or (errno.ENOTDIR if pending and node and not node.is_dir else 0)
            names.append(name)
            nodes.append(node)
        return Lookup("/" + "/".join(names), None if error else nodes[-1], error)

    def _entry(self, parent: Node | None, name: str) -> tuple[Node | None, int]:
        if not (parent and parent.is_dir):
            return None, errno.ENOTDIR
        if not self.user.may(parent, os.X_OK):
            return None, errno.EACCES
        try:
            node = parent.entries().get(name)
        except OSError as error:
            return None, error.errno or errno.EIO
        return node, 0 if node else errno.ENOENT

    def changed(self, changes: Mapping[str, Node | None]) -> "RootedFileSystem":
        """Return the file system with other nodes at some paths. None removes a path."""
        fs = replace(self, user=ROOT)
        for path, node in changes.items():
            names = fs.look_up(path, follow=False).path.split("/")[1:]
            fs = replace(fs, root=fs.root.with_entry(names, node))
        return replace(fs, user=self.user)

    def _readable(self, path: str, follow: bool = True) -> Node:
        _, node, error = self.look_up(path, follow=follow)
        if node and self.user.may(node, os.R_OK):
            return node
        raise OSError(error or errno.EACCES, os.strerror(error or errno.EACCES), path)

    def locate(self, path: str, *, follow: bool = True) -> str:
        node = self._readable(path, follow)
        if node.is_dir:
            return node.source or self.scratch
        if not stat.S_ISREG(node.mode) or node.is_pending:  # a device node would lead to this computer's
            raise OSError(errno.ENXIO, os.strerror(errno.ENXIO), path)
        if node.source and node.offset is None:
            return node.source
        copy = os.path.join(self.scratch, f"part-{node.offset if node.source else 'of-zeros'}-{node.size}")
        if not os.path.exists(copy):
            with open(copy, "wb") as file:
                file.write(self.read_bytes(path, node.size))
        return copy

    def resolve(self, path: str) -> str:
        return self.look_up(path).path

    def is_pending(self, path: str) -> bool:
        node = self.look_up(path).node
        return bool(node and node.is_pending)

    def mode(self, path: str, *, follow: bool = True) -> int:
        node = self.look_up(path, follow=follow).node
        return node.mode if node else 0

    def size(self, path: str) -> int | None:
        node = self.look_up(path).node
        return node.size if node and not node.is_pending else None

    def allows(self, path: str, access: int) -> bool:
        node = self.look_up(path).node
        return bool(node and self.user.may(node, access))

    def names(self, directory: str) -> list[str]:
        with contextlib.suppress(OSError):
            return sorted(self._entries(directory))
        return []

    def kinds(self, directory: str) -> dict[str, bool]:
        return {
            name: self.is_dir(f"{directory}/{name}") if node.is_link else node.is_dir
            for name, node in self._entries(directory).items()
        }

    def _entries(self, directory: str) -> dict[str, Node]:
        if not (node := self._readable(directory)).is_dir:
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), directory)
        return node.entries()

    def read_link(self, path: str) -> str | None:
        node = self.look_up(path, follow=False).node
        return node.source if node and node.is_link else None

    def read_bytes(self, path: str, limit: int = 64 << 20) -> bytes:
        with contextlib.suppress(OSError):
            if stat.S_ISREG((node := self._readable(path)).mode):
                if not node.source:
                    return bytes(min(limit, node.size, _SHOWN_OF_A_DROPPED_FILE))
                if node.offset is None:
                    return local_files.read_bytes(node.source, limit)
                with open(node.source, "rb", buffering=0) as file:
                    return read_at(file.fileno(), min(limit, node.size), node.offset)
        return b""
