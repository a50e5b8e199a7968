"""A tree of files in memory, whose contents stay on this computer's disk."""

import os
import stat
from dataclasses import dataclass, replace


@dataclass(eq=False, slots=True)
class Node:
    """A file, directory or symlink. Hard links share one node."""

    mode: int
    size: int = 0
    owner: tuple[int, int] = (0, 0)
    source: str = ""  # a symlink's target, or where on this computer the contents are, if they were kept
    offset: int | None = None  # if the contents are only a part of `source`
    is_pending: bool = False  # it will be mounted or installed, so its contents are unknown
    listing: dict[str, "Node"] | None = None

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def entries(self) -> dict[str, "Node"]:
        """Return a directory's entries. One on disk is listed on first use, which may raise OSError."""
        if self.listing is None:
            names = os.listdir(self.source) if self.source else ()
            self.listing = {name: _on_disk(os.path.join(self.source, name)) for name in names}
        return self.listing

    def with_entry(self, names: list[str], entry: "Node | None") -> "Node":
        """Return a copy of this directory, in which the path that `names` spell is replaced or removed."""
        top = parent = replace(self, listing=dict(self.entries()))
        for name in names[:-1]:
            old = parent.entries().get(name)
            new = replace(old, listing=dict(old.entries())) if old and old.is_dir else directory()
            parent.entries()[name] = parent = new
        parent.entries().pop(names[-1], None)
        if entry:
            parent.entries()[names[-1]] = entry
        return top


def directory() -> Node:
    return Node(stat.S_IFDIR | 0o755)


def symlink(target: str) -> Node:
    return Node(stat.S_IFLNK | 0o777, len(os.fsencode(target)), source=target)


def pending_file() -> Node:
    return Node(stat.S_IFREG | 0o755, is_pending=True)


def tree_on_disk(path: str) -> Node:
    """Return the tree below a directory of this computer. Raises OSError."""
    return _on_disk(os.path.realpath(path))


def _on_disk(path: str) -> Node:
    status = os.lstat(path)
    source = os.readlink(path) if stat.S_ISLNK(status.st_mode) else path
    return Node(status.st_mode, status.st_size, (status.st_uid, status.st_gid), source)
