"""Reads ld.so.cache in its old, compat and new formats."""

import os
import struct

from ... import limits

_OLD_MAGIC, _NEW_MAGIC = b"ld.so-1.7.0", b"glibc-ld.so.cache1.1"
_FLAGS = {"x86_64": 0x303, "aarch64": 0xA03}


def parse_cache(data: bytes, arch: str) -> dict[str, list[str]]:
    """Map each name to its paths, in the cache's order. Like ld.so, ignore a corrupt cache."""
    paths: dict[str, list[str]] = {}
    try:
        first, count, size, strings = _layout(data)
        if first + count * size > len(data):
            return {}
        if count > limits.CACHE_ENTRIES:
            raise limits.exceeded("ld.so.cache", limits.CACHE_ENTRIES, "entries")
        is_compat = 0 < strings < first
        for offset in range(first, first + count * size, size):
            flags, key, value = struct.unpack_from("<iII", data, offset)
            if flags == _FLAGS.get(arch):
                path = _string(data, strings + value)
                if not (is_compat and "/glibc-hwcaps/" in path):  # ld.so skips those
                    paths.setdefault(_string(data, strings + key), []).append(path)
    except (struct.error, ValueError):
        return {}
    return paths


def _layout(data: bytes) -> tuple[int, int, int, int]:
    """Return the offset, number and size of the entries, and the offset that their strings count from."""
    start = 0
    if data.startswith(_OLD_MAGIC):
        (count,) = struct.unpack_from("<I", data, 12)
        end = 16 + 12 * count
        start = -(-end // 8) * 8
        if not data.startswith(_NEW_MAGIC, start):
            return 16, count, 12, end
    if not data.startswith(_NEW_MAGIC, start):
        raise ValueError("unknown format")
    return start + 48, struct.unpack_from("<I", data, start + 20)[0], 24, start


def _string(data: bytes, offset: int) -> str:
    return os.fsdecode(data[offset : data.index(b"\0", offset, offset + limits.NAME_BYTES)])
