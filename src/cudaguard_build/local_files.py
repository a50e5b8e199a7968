"""Direct access to this computer's files: our own, and those of a build that runs here."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

from .native import decode
from .termination import unwind_on_termination

_NO_WAIT = getattr(os, "O_NONBLOCK", 0)  # Windows has no O_NONBLOCK
_LIMIT_IF_SIZE_UNKNOWN = 16 << 20


def working_directory() -> str:
    """Return the working directory, or a path that still leads to it if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return "/proc/self/cwd"


def read_bytes(path: str, limit: int = 64 << 20) -> bytes:
    """Return the start of a file, or b"" if it cannot be read. A FIFO does not block."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _NO_WAIT)) as file:
            # read() allocates the full size requested. Files under /proc report a size of 0.
            return file.read(min(limit, os.fstat(file.fileno()).st_size or _LIMIT_IF_SIZE_UNKNOWN)) or b""
    except (OSError, ValueError):
        return b""


def read_text(path: str, limit: int = 64 << 20) -> str:
    return decode(read_bytes(path, limit))


@contextlib.contextmanager
def temporary_dir(parent: str | None = None) -> Iterator[str]:
    """Yield a new directory, which is removed afterwards, also when the process is terminated."""
    with unwind_on_termination(), tempfile.TemporaryDirectory(dir=parent) as directory:
        yield directory


def list_dir(path: str) -> list[str]:
    try:
        return sorted(os.listdir(path))
    except OSError:
        return []


def modified(path: str) -> int:
    """Return when a file was last written, in nanoseconds, or 0 if it does not exist."""
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return 0
