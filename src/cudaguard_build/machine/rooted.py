"""The file system below one directory, such as an unpacked image, as a process under chroot sees it."""

import errno
import os
import stat

from ..filesystem import FileSystem

_MAX_LINKS = 40  # the kernel's limit for one path


class RootedFileSystem(FileSystem):
    """Absolute symlinks start again at the root, and `..` stops there."""

    def __init__(self, root: str) -> None:
        self._root = os.path.realpath(root).rstrip("/")

    def locate(self, path: str, *, follow: bool = True) -> str:
        inside, error = self._follow(path, follow)
        if error:
            raise OSError(error, os.strerror(error), path)
        return self._root + inside

    def resolve(self, path: str) -> str:
        return self._follow(path, True)[0]

    def _follow(self, path: str, follow: bool) -> tuple[str, int]:
        """Return the path without symlinks, and the first error number that the kernel would give, or 0."""
        reached, pending = "", path.split("/")[::-1]
        links, error = 0, 0 if path else errno.ENOENT
        while pending:
            name = pending.pop()
            if name in ("", ".", ".."):
                reached = reached.rpartition("/")[0] if name == ".." else reached
                continue
            reached, parent = f"{reached}/{name}", reached
            try:
                mode = os.lstat(self._root + reached).st_mode
            except OSError as failure:
                error = error or failure.errno or errno.EIO
                continue
            if stat.S_ISLNK(mode) and (pending or follow):
                if (links := links + 1) > _MAX_LINKS:
                    return "/".join([reached, *reversed(pending)]), error or errno.ELOOP
                target = os.readlink(self._root + reached)
                pending += reversed(target.split("/"))
                reached = "" if target.startswith("/") else parent
            elif pending and not stat.S_ISDIR(mode):
                error = error or errno.ENOTDIR
        return reached or "/", error
