"""Reads an untrusted, possibly compressed tar archive once, from start to end."""

import hashlib
import importlib
import io
import re
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, cast

from .. import limits
from ..errors import InputError
from .refusals import Damaged, TooLarge

CHUNK = 256 << 10
MAGIC_BYTES = 6
_GZIP, _ZSTD = b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd"

# The module that reads each compression. Not every Python has them all.
_DECOMPRESSORS = {
    _GZIP: "zlib",
    _ZSTD: "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"\xfd7zXZ\0": "lzma",
    b"BZh91A": "bz2",
}
_DECOMPRESSION_ERRORS = ("ZstdError", "LZMAError")
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_PAX_RECORD = re.compile(rb"(\d{1,20}) [^=]+=")
_LONG_NUMBER = re.compile(rb"(?<!\d)\d{256}")
_INVALID_HEADER = "it has an invalid header"


class Stream(io.RawIOBase):
    """A file that seeks only forward, by reading. With `is_hashed`, it computes the SHA-256 of it all."""

    def __init__(self, source: "IO[bytes] | _Inflater", *, is_hashed: bool = False) -> None:
        # read() would wait for a stalled pipe even after a signal.
        self._read_some: Callable[[int], bytes] = getattr(source, "read1", source.read)
        self._position = 0
        self._hash = hashlib.sha256() if is_hashed else None
        self._ahead = b""
        self._end, self._excess = limits.IMAGE_BYTES, (limits.IMAGE_BYTES >> 30, "GiB")
        self.last_read = b""

    def _fetch(self, size: int) -> bytes:
        parts = []
        while size > 0 and (part := self._read_some(size)):
            parts.append(part)
            size -= len(part)
        data = b"".join(parts)
        if self._hash:
            self._hash.update(data)
        return data

    def peek(self, size: int) -> bytes:
        self._ahead += self._fetch(size - len(self._ahead))
        return self._ahead[:size]

    def read(self, size: int = -1) -> bytes:
        # tarfile reads an extended header in one piece, whatever size it claims.
        size = min(size if size >= 0 else sys.maxsize, max(self._end - self._position, 0) + 1)
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        self.last_read = data + self._fetch(size - len(data)) if data else self._fetch(size)
        self._position += len(self.last_read)
        if self._position > self._end:
            raise TooLarge(*self._excess)
        return self.last_read

    @contextmanager
    def limited(self, start: int, size: int, unit: str) -> Iterator[None]:
        """Refuse to read more than `size` bytes after the position `start`."""
        before = self._end, self._excess
        if start + size < self._end:
            self._end, self._excess = start + size, (size, unit)
        try:
            yield
        finally:
            self._end, self._excess = before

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
        with self.limited(self._position, limits.IMAGE_TEXT_BYTES, "bytes after the end of an archive"):
            self.seek(sys.maxsize)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest() if self._hash else ""


class SeekableStream(Stream):
    """A regular file, in which skipping reads nothing."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._file = file

    def seek(self, offset: int, whence: int = 0) -> int:
        self._ahead, self._position = b"", self._file.seek(offset, whence)
        return self._position

    def finish(self) -> None:
        pass


class _Inflater:
    """Reads gzip. Before Python 3.12, the gzip module is much slower, since it reads 8 KiB at a time."""

    def __init__(self, source: Stream) -> None:
        self._source, self._input = source, b""
        self._member = zlib.decompressobj(wbits=31)

    def read(self, size: int) -> bytes:
        while data := self._input or self._source.read(CHUNK // 2):
            if self._member.eof:
                if not (data := data.lstrip(b"\0")):  # padding
                    self._input = b""
                    continue
                self._member = zlib.decompressobj(wbits=31)
            output = self._member.decompress(data, size)
            self._input = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            if output:
                return output
        if not self._member.eof:
            raise Damaged("unexpected end of data")
        return b""


def compression_of(start: bytes) -> bytes | None:
    """Return the magic number of the compression that a file starts with, if any."""
    return next(filter(start.startswith, _DECOMPRESSORS), None)


def decompressed(stream: Stream) -> Stream:
    if not (magic := compression_of(stream.peek(MAGIC_BYTES))):
        return stream
    if magic == _GZIP:
        return Stream(_Inflater(stream))
    try:
        module = importlib.import_module(_DECOMPRESSORS[magic])
    except ImportError:
        advice = "; install cudaguard-build[zstd]" if magic == _ZSTD else ""
        raise InputError(f"reading the image needs the module {_DECOMPRESSORS[magic]}{advice}") from None
    return Stream(module.open(stream))


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Turn what tarfile and the decompressors raise for invalid data into Damaged."""
    try:
        yield
    except (tarfile.TarError, EOFError, zlib.error, ValueError, OverflowError) as error:
        raise Damaged(str(error)) from None
    except IndexError:  # from the truncated header of a sparse file
        raise Damaged(_INVALID_HEADER) from None
    except RecursionError:
        raise Damaged("it has too many extended headers in a row") from None
    except Exception as error:
        is_from_bz2 = isinstance(error, OSError) and error.errno is None
        if is_from_bz2 or type(error).__name__ in _DECOMPRESSION_ERRORS:
            raise Damaged(str(error)) from None
        raise


class _Header(tarfile.TarInfo):
    """Rejects the PAX headers on which tarfile takes quadratic time before Python 3.12.6 (CVE-2024-6232)."""

    def _proc_member(self, archive: Any) -> Any:  # tarfile's hook for subclasses
        if self.size < 0:
            raise Damaged(_INVALID_HEADER)
        if self.type in _PAX_TYPES and self.size <= limits.IMAGE_HEADER_BYTES:
            records = archive.fileobj.peek(self.size + -self.size % tarfile.BLOCKSIZE)
            if not _are_pax_records(records.rstrip(b"\0")):
                raise Damaged(_INVALID_HEADER)
        return super()._proc_member(archive)  # type: ignore[misc]


def _are_pax_records(data: bytes) -> bool:
    start = 0
    while (record := _PAX_RECORD.match(data, start)) and record.end() < start + int(record[1]):
        start += int(record[1])
    return start == len(data) and data[-1:] in b"\n" and not _LONG_NUMBER.search(data)


def members(stream: Stream, *, is_layer: bool) -> Iterator[tuple[tarfile.TarInfo, Callable[[], IO[bytes]]]]:
    """Yield each member of an uncompressed archive, with the function that opens its contents.

    Some tools end a layer right after its last file. Its digest shows whether it is complete.
    """
    archive, end_of_data = None, 0
    while True:
        start = archive.offset if archive else 0
        try:
            with stream.limited(start, limits.IMAGE_HEADER_BYTES, "bytes in one header"):
                archive = archive or tarfile.TarFile(fileobj=stream, tarinfo=_Header)
                # Python 3.10 seeks backward in an archive without members.
                member = archive.next() if archive.offset else None
        except tarfile.ReadError:
            if is_layer and stream.tell() == end_of_data and not stream.read(1):
                return
            raise
        if not member:
            break
        archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
        if len(archive.pax_headers) > limits.NESTING:
            raise Damaged(_INVALID_HEADER)
        _check(member)
        end_of_data = member.offset_data + member.size
        yield member, cast(Callable[[], IO[bytes]], partial(archive.extractfile, member))
    # tarfile takes an invalid or missing header for the end of the archive.
    if not is_layer and len(stream.last_read) < tarfile.BLOCKSIZE:
        raise Damaged("unexpected end of data")
    if stream.last_read.strip(b"\0"):
        raise Damaged(_INVALID_HEADER)
    stream.finish()


def _check(member: tarfile.TarInfo) -> None:
    if member.size < 0 or "\0" in member.name + member.linkname or (member.issym() and not member.linkname):
        raise Damaged(_INVALID_HEADER)
    if member.size > limits.IMAGE_BYTES:
        raise TooLarge(limits.IMAGE_BYTES >> 30, "GiB")
    for path in member.name, member.linkname:
        if len(path) > limits.NAME_BYTES:
            raise TooLarge(limits.NAME_BYTES, "characters in one path")
        check_depth(path)


def check_depth(path: str) -> None:
    if path.count("/") > limits.IMAGE_DEPTH:
        raise TooLarge(limits.IMAGE_DEPTH, "directories in one path")
