"""Dynamic symbols of a 64-bit little-endian file.

Done by hand through the GNU hash table, because pyelftools decodes each symbol some 40 times slower.
"""

import mmap
import os
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

_SYMBOL = struct.Struct("<IBxH16x")
_RELOCATION = struct.Struct("<12xI8x")
_WORD = struct.Struct("<I")
_HALF = struct.Struct("<H")
_LOCAL, _WEAK = 0, 2
_HIDDEN = 0x8000


class Reference(NamedTuple):
    name: str
    version: str | None
    library: str | None  # the one that was to define the version
    weak: bool
    position: int


class Definition(NamedTuple):
    version: str | None
    default: bool  # f@@V, as opposed to f@V
    oldest: bool  # in the file's first version node


@dataclass(frozen=True)
class Tables:
    """File offsets of the dynamic tables."""

    symbols: int
    strings: int
    gnu_hash: int | None
    sysv_hash: int | None
    version_indices: int | None
    call_relocations: slice
    other_relocations: slice


def read_string(data: mmap.mmap, offset: int) -> str:
    end = data.find(b"\0", offset)
    if end < 0:
        raise ValueError("a string runs past the end of the file")
    return os.fsdecode(data[offset:end])


@cache
def _gnu_hash(name: str) -> int:
    value = 5381
    for byte in os.fsencode(name):
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


class SymbolTable:
    """A damaged table yields what can be read of it."""

    def __init__(
        self,
        data: mmap.mmap,
        tables: Tables,
        defined_versions: Mapping[int, str],
        needed_versions: Mapping[int, tuple[str, str]],
    ) -> None:
        self._data = data
        self._tables = tables
        self._defined_versions = defined_versions
        self._needed_versions = needed_versions
        self.definitions = cache(self._definitions)

    @property
    def has_version_table(self) -> bool:
        return self._tables.version_indices is not None

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        found = []
        try:
            for index in range(1, self._reference_limit()):
                name, binding, defined = self._symbol(index)
                if name and not defined and binding != _LOCAL:
                    library, version = self._needed_versions.get(self._version(index), (None, None))
                    found.append(Reference(name, version, library, binding == _WEAK, index))
        except (struct.error, ValueError):
            pass
        return tuple(found)

    def _definitions(self, name: str) -> list[Definition]:
        found = []
        try:
            for index in self._candidates(name):
                candidate, binding, defined = self._symbol(index)
                if candidate == name and defined and binding != _LOCAL:
                    raw = self._version(index)
                    node = raw & ~_HIDDEN
                    found.append(Definition(self._defined_versions.get(node), not raw & _HIDDEN, node == 2))
        except (struct.error, ValueError):
            pass
        return found

    def is_only_called(self, reference: Reference) -> bool:
        """Whether lazy binding can put this reference off until its first call."""
        return reference.position in self._called and reference.position not in self._addressed

    @cached_property
    def _called(self) -> set[int]:
        return self._relocated(self._tables.call_relocations)

    @cached_property
    def _addressed(self) -> set[int]:
        return self._relocated(self._tables.other_relocations)

    def _relocated(self, table: slice) -> set[int]:
        entries = self._data[table]
        whole = len(entries) - len(entries) % _RELOCATION.size
        return {index for (index,) in _RELOCATION.iter_unpack(entries[:whole])}

    def _symbol(self, index: int) -> tuple[str, int, bool]:
        name, info, section = _SYMBOL.unpack_from(self._data, self._tables.symbols + index * _SYMBOL.size)
        return read_string(self._data, self._tables.strings + name), info >> 4, section != 0

    def _version(self, index: int) -> int:
        table = self._tables.version_indices
        return 1 if table is None else int(_HALF.unpack_from(self._data, table + 2 * index)[0])

    def _word(self, offset: int) -> int:
        return int(_WORD.unpack_from(self._data, offset)[0])

    def _reference_limit(self) -> int:
        if self._tables.sysv_hash is not None:
            return self._word(self._tables.sysv_hash + 4)
        if self._tables.gnu_hash is not None and (first_hashed := self._word(self._tables.gnu_hash + 4)) > 1:
            return first_hashed
        # GNU ld writes a dummy hash table when nothing is exported.
        return max(self._called | self._addressed, default=0) + 1

    def _candidates(self, name: str) -> Iterator[int]:
        table = self._tables.gnu_hash
        if table is None:
            yield from self._by_name.get(name, ())
            return
        bucket_count, first_hashed, bloom_words = struct.unpack_from("<III", self._data, table)
        buckets = table + 16 + 8 * bloom_words
        wanted = _gnu_hash(name)
        index = self._word(buckets + 4 * (wanted % bucket_count)) if bucket_count else 0
        while index and index >= first_hashed:
            entry = self._word(buckets + 4 * (bucket_count + index - first_hashed))
            if entry | 1 == wanted | 1:
                yield index
            index = 0 if entry & 1 else index + 1

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index in range(1, self._reference_limit()):
            indices.setdefault(self._symbol(index)[0], []).append(index)
        return indices
