"""The interface to a machine's file system, and its implementation for this computer."""

import contextlib
import fnmatch
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator

from . import local_files
from .native import decode

_WILDCARD = re.compile(r"[*?[]")


class FileSystem(ABC):
    """Read-only access to files. Methods other than `locate`, `kinds` and `walk` treat errors as absence."""

    @abstractmethod
    def locate(self, path: str, *, follow: bool = True) -> str:
        """Return where on this computer a file can be read. May raise OSError, as opening it would."""

    @abstractmethod
    def resolve(self, path: str) -> str:
        """Return the path without symlinks or `..`, as os.path.realpath does."""

    def is_pending(self, path: str) -> bool:
        """Return whether a fix on trial would install this file, whose content is then unknown."""
        return False

    def status(self, path: str, *, follow: bool = True) -> os.stat_result | None:
        try:
            return os.stat(self.locate(path, follow=follow), follow_symlinks=follow)
        except (OSError, ValueError):
            return None

    def mode(self, path: str, *, follow: bool = True) -> int:
        """Return a file's type and permissions, or 0 if it does not exist."""
        status = self.status(path, follow=follow)
        return status.st_mode if status else 0

    def names(self, directory: str) -> list[str]:
        """Return the sorted entries of a directory."""
        with contextlib.suppress(OSError, ValueError):
            return local_files.list_dir(self.locate(directory))
        return []

    def kinds(self, directory: str) -> dict[str, bool]:
        """Return for each entry whether it is or points to a directory. Raises OSError."""
        with os.scandir(self.locate(directory)) as entries:
            return {
                x.name: self.is_dir(f"{directory}/{x.name}") if x.is_symlink() else x.is_dir()
                for x in entries
            }

    def read_link(self, path: str) -> str | None:
        with contextlib.suppress(OSError, ValueError):
            return os.readlink(self.locate(path, follow=False))
        return None

    def read_bytes(self, path: str, limit: int = 64 << 20) -> bytes:
        with contextlib.suppress(OSError, ValueError):
            return local_files.read_bytes(self.locate(path), limit)
        return b""

    def read_text(self, path: str, limit: int = 64 << 20) -> str:
        return decode(self.read_bytes(path, limit))

    def allows(self, path: str, access: int) -> bool:
        """Return whether this user has a permission such as os.W_OK."""
        with contextlib.suppress(OSError, ValueError):
            return os.access(self.locate(path), access)
        return False

    def exists(self, path: str, *, follow: bool = True) -> bool:
        return bool(self.mode(path, follow=follow))

    def is_file(self, path: str) -> bool:
        return stat.S_ISREG(self.mode(path))

    def is_dir(self, path: str) -> bool:
        return stat.S_ISDIR(self.mode(path))

    def is_link(self, path: str) -> bool:
        return stat.S_ISLNK(self.mode(path, follow=False))

    def is_executable(self, path: str) -> bool:
        return self.is_file(path) and self.allows(path, os.X_OK)

    def size(self, path: str) -> int | None:
        status = self.status(path)
        return status.st_size if status else None

    def tidy(self, path: str) -> str:
        """Return the path without `..`, unless a symlink would make that a different file."""
        short = os.path.normpath(path)
        return short if self.resolve(short) == self.resolve(path) else path

    def glob(self, directory: str, pattern: str) -> list[str]:
        """Return the sorted paths that match a pattern below a directory, whose own name is literal."""
        paths = [directory or "/"]
        for part in pattern.split("/"):
            if _WILDCARD.search(part):
                pairs = ((x, name) for x in paths for name in fnmatch.filter(self.names(x), part))
                paths = [os.path.join(x, name) for x, name in pairs if name[0] != "." or part[0] == "."]
            else:
                paths = [os.path.join(each, part) for each in paths]
        return sorted(each for each in paths if self.exists(each, follow=False))

    def walk(
        self, top: str, on_error: Callable[[OSError], None] | None = None
    ) -> Iterator[tuple[str, list[str], list[str]]]:
        """Yield what os.walk does, in sorted order and at any depth."""
        pending = [top]
        while pending:
            parent = pending.pop()
            try:
                is_dir = self.kinds(parent)
            except OSError as error:
                if on_error:
                    on_error(OSError(error.errno, error.strerror, parent))
                continue
            directories = sorted(filter(is_dir.get, is_dir))
            yield parent, directories, sorted(name for name in is_dir if not is_dir[name])
            children = (os.path.join(parent, name) for name in reversed(directories))
            pending += (each for each in children if not self.is_link(each))

    def lineage(self, path: str) -> Iterator[str]:
        """Yield the resolved path, and then each of its ancestors."""
        current, previous = os.path.normcase(self.resolve(path)), None
        while current != previous:
            yield current
            current, previous = os.path.dirname(current), current


class LocalFileSystem(FileSystem):
    def locate(self, path: str, *, follow: bool = True) -> str:
        return path

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)


LOCAL = LocalFileSystem()


class Trees:
    """A set of directory trees. `path in trees` follows symlinks."""

    def __init__(self, fs: FileSystem = LOCAL, tops: Iterable[str] = ()) -> None:
        self.fs = fs
        self._tops = {next(fs.lineage(each)) for each in tops}

    def __bool__(self) -> bool:
        return bool(self._tops)

    def __contains__(self, path: str) -> bool:
        return bool(self._tops) and not self._tops.isdisjoint(self.fs.lineage(path))
