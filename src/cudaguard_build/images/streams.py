"""Reads an untrusted, possibly compressed tar archive once, from start to end."""

import hashlib
import importlib
import io
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, cast

from .. import limits
from ..errors import InputError
from .refusals import Damaged, TooLarge

CHUNK = 1 << 20
MAGIC_BYTES = 6
_ZSTD, _ZSTD_HAS_CHECKSUM = b"\x28\xb5\x2f\xfd", 0x4


# The module that reads each compression. Not every Python has them all.
_DECOMPRESSORS = {
    b"\x1f\x8b\x08": "gzip",
    _ZSTD: "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"\xfd7zXZ\0": "lzma",
    b"BZh91A": "bz2",
}
_DECOMPRESSION_ERRORS = ("ZstdError", "LZMAError")


class Stream(io.RawIOBase):
    """A file that seeks only forward, by reading. With `is_hashed`, it computes the SHA-256 of it all."""

    def __init__(self, source: IO[bytes], *, is_hashed: bool = False) -> None:
        self._source = source
        self._position = 0
        self._hash = hashlib.sha256() if is_hashed else None
        self._ahead = b""
        self.last_read = b""

    def _fetch(self, size: int) -> bytes:
        data = self._source.read(size)
        if self._hash:
            self._hash.update(data)
        return data

    def peek(self, size: int) -> bytes:
        self._ahead += self._fetch(max(size - len(self._ahead), 0))
        return self._ahead[:size]

    def read(self, size: int = -1) -> bytes:
        # tarfile reads an extended header in one piece, whatever size it claims.
        if not 0 <= size <= limits.IMAGE_TEXT_BYTES:
            raise TooLarge(limits.IMAGE_TEXT_BYTES, "bytes in one header")
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        self.last_read = data + self._fetch(size - len(data)) if data else self._fetch(size)
        self._position += len(self.last_read)
        if self._position > limits.IMAGE_BYTES:
            raise TooLarge(limits.IMAGE_BYTES >> 30, "GiB")
        return self.last_read

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        if whence or offset < self._position:
            raise Damaged("its entries overlap")
        while self._position < offset and self.read(min(offset - self._position, CHUNK)):
            pass
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def finish(self) -> None:
        """Read the rest, since a checksum is verified only at the end."""
        self.seek(sys.maxsize)

    def stop_hashing(self) -> None:
        self._hash = None

    @property
    def digest(self) -> str | None:
        return f"sha256:{self._hash.hexdigest()}" if self._hash else None


class SeekableStream(Stream):
    """A regular file, in which skipping reads nothing."""

    def seek(self, offset: int, whence: int = 0) -> int:
        self._ahead, self._position = b"", self._source.seek(offset, whence)
        return self._position

    def finish(self) -> None:
        pass


def compression_of(start: bytes) -> bytes | None:
    """Return the magic number of the compression that a file starts with, if any."""
    return next(filter(start.startswith, _DECOMPRESSORS), None)


def decompressed(stream: Stream) -> Stream:
    if not (magic := compression_of(stream.peek(MAGIC_BYTES))):
        return stream
    try:
        module = importlib.import_module(_DECOMPRESSORS[magic])
    except ImportError:
        advice = "; install cudaguard-build[zstd]" if magic == _ZSTD else ""
        raise InputError(f"reading the image needs the module {_DECOMPRESSORS[magic]}{advice}") from None
    return Stream(module.open(stream))


def has_checksum(start: bytes) -> bool:
    """Return whether decompressing a file verifies it. zstd's checksum is optional."""
    if start.startswith(_ZSTD):
        return bool(int.from_bytes(start[4:5], "little") & _ZSTD_HAS_CHECKSUM)
    return compression_of(start) is not None


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Turn what tarfile and the decompressors raise for invalid data into Damaged."""
    try:
        yield
    except (tarfile.TarError, EOFError, zlib.error, ValueError, OverflowError) as error:
        raise Damaged(str(error)) from None
    except RecursionError:
        raise Damaged("it has too many extended headers in a row") from None
    except Exception as error:
        # gzip and bz2 raise an OSError without a number.
        if (isinstance(error, OSError) and error.errno is None) or type(
            error
        ).__name__ in _DECOMPRESSION_ERRORS:
            raise Damaged(str(error)) from None
        raise


def members(stream: Stream) -> Iterator[tuple[tarfile.TarInfo, Callable[[], IO[bytes]]]]:
    """Yield each member of an uncompressed archive, with the function that opens its contents."""
    if not stream.peek(1):
        return
    archive = tarfile.TarFile(fileobj=stream)
    while member := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
        if member.size < 0 or len(archive.pax_headers) > limits.NESTING:
            raise Damaged("it has an invalid header")
        if member.size > limits.IMAGE_BYTES:
            raise TooLarge(limits.IMAGE_BYTES >> 30, "GiB")
        yield member, cast(Callable[[], IO[bytes]], partial(archive.extractfile, member))
    # tarfile takes an invalid header for the end of the archive.
    if stream.last_read.strip(b"\0"):
        raise Damaged("it has an invalid header")
    stream.finish()
