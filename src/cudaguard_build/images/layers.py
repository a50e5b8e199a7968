"""Reads layers, and applies them to a tree as the OCI image specification says."""

import posixpath
import stat
import sys
import tarfile
from collections.abc import Iterable
from dataclasses import replace
from typing import IO, Any, NamedTuple

from .. import limits
from ..machine.rooted import RootedFileSystem
from ..machine.tree import Node, directory, symlink
from .refusals import Damaged, TooLarge
from .store import Store
from .streams import Stream, check_depth, decompressed, members

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_TYPES = {
    tarfile.DIRTYPE: stat.S_IFDIR,
    tarfile.FIFOTYPE: stat.S_IFIFO,
    tarfile.CHRTYPE: stat.S_IFCHR,
    tarfile.BLKTYPE: stat.S_IFBLK,
}


class Layer(NamedTuple):
    # By directory and name: a node, or the path that a hard link points to.
    entries: list[tuple[str, str, Node | str]]
    digest: str  # the SHA-256 of the file as it is stored
    is_compressed: bool


def read_layer(file: IO[bytes], store: Store) -> Layer:
    stream = Stream(file, is_hashed=True)
    contents, entries = decompressed(stream), list[tuple[str, str, Node | str]]()
    owners: dict[tuple[int, int], tuple[int, int]] = {}  # equal ones are stored once, as directories are
    for member, open_contents in members(contents, is_layer=True):
        store.count(member)
        path = _absolute(member.name)
        parent, _, name = path.rpartition("/")
        parent = sys.intern(parent)
        if member.islnk():
            entries.append((parent, name, _absolute(member.linkname)))
            continue
        mode, owner = _TYPES.get(member.type, stat.S_IFREG) | member.mode & 0o7777, (member.uid, member.gid)
        node = symlink(member.linkname) if member.issym() else Node(mode, member.size)
        node.owner = owners.setdefault(owner, owner)
        if member.isreg() and member.size and store.may_keep(path):
            store.keep(path, node, open_contents(), _holes(member))
        entries.append((parent, name, node))
    stream.finish()
    return Layer(entries, stream.digest, contents is not stream)


def _holes(member: tarfile.TarInfo) -> int:
    regions: Any = member.sparse
    return 0 if regions is None else member.size - sum(size for _, size in regions)


def _absolute(name: str) -> str:
    """Return a member's path below the root, which `..` cannot leave."""
    return posixpath.normpath("/" + name.lstrip("/"))


def apply_layers(layers: Iterable[Layer]) -> Node:
    """Return the root directory."""
    tree = _Tree()
    for layer in layers:
        tree.apply(layer)
    return tree.fs.root


class _Tree:
    def __init__(self) -> None:
        self.fs = RootedFileSystem(directory())
        self._entries = 0
        self._parents: dict[str, Node] = {}
        # A whiteout hides only what lower layers have, wherever it stands in its own.
        self._written: dict[Node, set[str]] = {}
        self._emptied: set[Node] = set()  # the directories that have nothing left from lower layers

    def apply(self, layer: Layer) -> None:
        self._parents, self._written, self._emptied = {}, {}, set()
        self._count(len(layer.entries))
        for path, name, entry in layer.entries:
            if not name.startswith(_WHITEOUT):
                if name:
                    self._write(self._directory(path), name, self._node(f"{path}/{name}", entry))
            elif (parent := self.fs.look_up(f"{path}/").node) and parent.is_dir:
                self._hide(parent, self._all_in(parent) if name == _OPAQUE else [name[len(_WHITEOUT) :]])

    def _node(self, path: str, entry: Node | str) -> Node:
        if isinstance(entry, Node):
            return replace(entry) if entry.is_dir else entry  # an image may apply one layer twice
        target = self.fs.look_up(entry, follow=False).node
        if not target or target.is_dir:
            raise Damaged(f"{path} is a hard link to {entry}, which is not a file in the image")
        return target

    def _count(self, entries: int) -> None:
        """Count again what the store did not see: layers that are repeated, and implicit directories."""
        self._entries += entries
        if self._entries > limits.IMAGE_ENTRIES:
            raise TooLarge(limits.IMAGE_ENTRIES, "entries")

    def _write(self, parent: Node, name: str, node: Node) -> None:
        old = parent.entries().get(name)
        if old and old.is_dir and node.is_dir:
            old.mode, old.owner = node.mode, node.owner
        else:
            parent.entries()[name] = node
            if old and (old.is_dir or old.is_link):
                self._parents.clear()
        self._written.setdefault(parent, set()).add(name)

    def _directory(self, path: str) -> Node:
        """Return the directory at a path, after following symlinks and creating what is missing."""
        if path not in self._parents:
            node, real = self.fs.root, self.fs.resolve(f"{path}/")
            check_depth(real)
            for name in filter(None, real.split("/")):
                if not ((child := node.entries().get(name)) and child.is_dir):
                    self._count(1)
                    self._write(node, name, child := directory())
                self._written.setdefault(node, set()).add(name)
                node = child
            self._parents[path] = node
        return self._parents[path]

    def _hide(self, top: Node, names: list[str]) -> None:
        self._parents.clear()
        pending = [(top, name) for name in names]
        while pending:
            parent, name = pending.pop()
            if name not in self._written.get(parent, ()):
                parent.entries().pop(name, None)
            elif (node := parent.entries()[name]).is_dir:
                pending += ((node, each) for each in self._all_in(node))

    def _all_in(self, parent: Node) -> list[str]:
        """Return the names to hide in a directory, once for each layer, or the time could be quadratic."""
        names = [] if parent in self._emptied else list(parent.entries())
        self._emptied.add(parent)
        return names
