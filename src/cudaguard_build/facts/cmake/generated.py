"""Puts back what a configure wrote into its build folder, where a rehearsal writes it differently.

On a second configure some variables are in the cache from the start, and file(APPEND) appends again.
"""

import contextlib
import os
import stat
from collections.abc import Iterator

from ...host import read_bytes

_LARGEST_FILE, _MOST_BYTES, _MOST_ENTRIES = 4 << 20, 64 << 20, 50_000
# CMake's own state, and what FetchContent downloads and tracks.
_NOT_GENERATED = ("CMakeFiles", "CMakeCache.txt", ".cmake", ".git", "cudaguard-toolkit")
_FETCHED = ("-src", "-subbuild")


@contextlib.contextmanager
def keeping_generated_files(build: str, since: float) -> Iterator[None]:
    """For the files that were written after the time `since`."""
    saved, budget = [], _MOST_BYTES
    for path, status in _files(build):
        if status.st_mtime >= since and status.st_size <= min(_LARGEST_FILE, budget):
            content = read_bytes(path)
            budget -= len(content)
            saved += [(path, status, content)] if len(content) == status.st_size else []
    try:
        yield
    finally:
        for path, status, content in saved:
            with contextlib.suppress(OSError):
                now = os.lstat(path)
                if stat.S_ISREG(now.st_mode) and now.st_ctime_ns != status.st_ctime_ns:
                    if read_bytes(path) != content:
                        with open(path, "wb") as file:
                            file.write(content)
                    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _files(top: str) -> Iterator[tuple[str, os.stat_result]]:
    pending, left = [top], _MOST_ENTRIES
    for folder in pending:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if (left := left - 1) < 0:
                    return
                if entry.name in _NOT_GENERATED or entry.name.endswith(_FETCHED):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    yield entry.path, entry.stat()
