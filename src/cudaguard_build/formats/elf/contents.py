"""The bytes of a file, of which only the parts that are asked for are read."""

import mmap
import os
import struct
import weakref
from typing import Any

_FIRST_CHUNK, _LARGEST_CHUNK = 256, 1 << 20


class _Unmapped:
    """The subset of mmap that the readers use, without taking up address space."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._size = os.fstat(descriptor).st_size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> bytes:
        start, end, _ = part.indices(self._size)
        return os.pread(self._descriptor, max(end - start, 0), start)

    def find(self, wanted: bytes, start: int, end: int) -> int:
        chunk = _FIRST_CHUNK
        while start < min(end, self._size):
            if (found := self[start : min(start + chunk + len(wanted), end)].find(wanted)) >= 0:
                return start + found
            start, chunk = start + chunk, min(2 * chunk, _LARGEST_CHUNK)
        return -1


Contents = mmap.mmap | _Unmapped


def open_contents(path: str) -> Contents:
    """Return a file's bytes, mapped into memory unless the address space is limited.

    A mapping is faster, but CUDA's libraries alone would exceed the `ulimit -v` of many login nodes.
    """
    import resource  # not available on Windows

    with open(path, "rb") as file:
        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            return _Unmapped(file.fileno())
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def unpack(layout: struct.Struct, data: Contents, offset: int) -> tuple[Any, ...]:
    """Return the fields at an offset. Raises struct.error past the end of the file."""
    return layout.unpack(data[offset : offset + layout.size])
