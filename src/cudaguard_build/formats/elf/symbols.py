"""Dynamic symbols of a 64-bit little-endian file.

Lookups use the GNU hash table, because pyelftools decodes each symbol some 40 times slower.
"""

import contextlib
import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import count, repeat
from typing import NamedTuple

from ... import limits
from .contents import Contents, unpack

_SYMBOL = struct.Struct("<IBxH16x")
_RELOCATION = struct.Struct("<12xI8x")
_WORD = struct.Struct("<I")
_GNU_HEADER = struct.Struct("<III")
_HALF = struct.Struct("<H")
_LOCAL, _WEAK = 0, 2
_HIDDEN = 0x8000  # f@V, as opposed to f@@V
_FIRST_NODE = 2
_ENTRIES_AT_ONCE = 1 << 14
_MAX_DIGITS = 600  # int() refuses very long numbers


class Reference(NamedTuple):
    raw_name: bytes  # with its terminating NUL, as in a string table
    version: str | None
    library: str | None = None  # the one that is expected to define the version
    weak: bool = False
    position: int = 0

    @property
    def name(self) -> str:
        return os.fsdecode(self.raw_name[:-1])


class Tables(NamedTuple):
    """File offsets of the dynamic tables."""

    symbols: int
    strings: int
    gnu_hash: int | None
    sysv_hash: int | None
    version_indices: int | None
    call_relocations: range
    other_relocations: range


@lru_cache(1 << 14)
def _gnu_hash(raw_name: bytes) -> int:
    """Return a name's hash: the name as a number in base 33, which int() works out a nibble at a time."""
    value, name = 5381, raw_name[:-1]
    while name:
        digits, name = name[:_MAX_DIGITS].hex(), name[_MAX_DIGITS:]
        value = value * pow(33, len(digits) // 2, 1 << 32) + 16 * int(digits[::2], 33) + int(digits[1::2], 33)
    return value & 0xFFFFFFFF


class SymbolTable:
    """A file's dynamic symbols. A damaged table yields those that can be read."""

    def __init__(
        self,
        path: str,
        data: Contents,
        tables: Tables,
        defined_versions: Mapping[int, str],
        needed_versions: Mapping[int, tuple[str, str]],
    ) -> None:
        self._path = path
        self._data = data
        self._tables = tables
        self._defined_versions = defined_versions
        self._needed_versions = needed_versions
        self._known: dict[bool, dict[object, bool]] = {False: {}, True: {}}

    @property
    def has_version_table(self) -> bool:
        return self._tables.version_indices is not None

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        return tuple(self.read_references())

    def read_references(self, *, unversioned_cxx: bool = True) -> Iterator[Reference]:
        data, strings, budget = self._data, self._tables.strings, limits.SYMBOL_BYTES
        with contextlib.suppress(struct.error, ValueError):
            table, needs = self._tables.version_indices, self._needed_versions
            symbols, size = self._symbols(), self._reference_limit() * _HALF.size
            nodes = repeat((1,)) if table is None else self._entries(_HALF, range(table, table + size))
            for index, (offset, info, section), (node,) in zip(count(), symbols, nodes, strict=False):
                if section or not offset or info >> 4 == _LOCAL:
                    continue
                library, version = needs.get(node, (None, None))
                first = strings + offset
                if version or unversioned_cxx or data[first : first + 2] != b"_Z":
                    name = self._name(offset, budget)
                    budget -= len(name)
                    yield Reference(name, version, library, info >> 4 == _WEAK, index)

    def lacking(self, references: Iterable[Reference], *, linking: bool = False) -> list[Reference]:
        """Return the references that this file does not define. Unlike ld.so, a linker needs the version."""
        lacking, known = [], self._known[linking]  # every file and program asks libc for the same symbols
        for reference in references:
            is_defined = known.get(key := reference[:2])
            if is_defined is None:
                is_defined = known[key] = self._look_up(reference, linking)
            if not is_defined:
                lacking.append(reference)
        return lacking

    def _look_up(self, reference: Reference, linking: bool) -> bool:
        candidates = self._in_sysv_table if self._tables.gnu_hash is None else self._in_gnu_table
        try:
            for index in candidates(reference):
                if self._defines(index, reference, linking):
                    return True
        except (struct.error, ValueError, ZeroDivisionError, OverflowError):
            pass
        return False

    def defines(self, name: str, version: str | None = None) -> bool:
        return not self.lacking([Reference(os.fsencode(name) + b"\0", version)])

    def _defines(self, index: int, reference: Reference, linking: bool) -> bool:
        data, tables = self._data, self._tables
        offset, info, section = unpack(_SYMBOL, data, tables.symbols + index * _SYMBOL.size)
        start = tables.strings + offset
        name = data[start : start + len(reference.raw_name)]
        if not section or info >> 4 == _LOCAL or name != reference.raw_name:
            return False
        entry = self._version(index)
        node = entry & ~_HIDDEN
        if reference.version is None:
            return entry == node or (node == _FIRST_NODE and not linking)
        version = self._defined_versions.get(node)
        return version == reference.version or (version is None and not linking)

    def is_relocated(self, reference: Reference) -> bool:
        """Return whether a relocation names this reference.

        ld.so looks up only those. A linker may leave behind the symbols of code that it has dropped.
        """
        return reference.position in self._called or reference.position in self._addressed

    def is_only_called(self, reference: Reference) -> bool:
        """Return whether lazy binding can defer this reference until its first call."""
        return reference.position in self._called and reference.position not in self._addressed

    @cached_property
    def _called(self) -> set[int]:
        return self._relocated(self._tables.call_relocations)

    @cached_property
    def _addressed(self) -> set[int]:
        return self._relocated(self._tables.other_relocations)

    def _relocated(self, table: range) -> set[int]:
        return {index for (index,) in self._entries(_RELOCATION, table) if index < limits.SYMBOLS}

    def _symbols(self) -> Iterator[tuple[int, ...]]:
        """Yield the part of the table that may hold references: all of it, without a GNU hash table."""
        start, count = self._tables.symbols, self._reference_limit()
        table = range(start, min(start + count * _SYMBOL.size, len(self._data)))
        if len(table) > limits.SYMBOLS * _SYMBOL.size:
            raise limits.exceeded(self._path, limits.SYMBOLS, "symbols")
        return self._entries(_SYMBOL, table)

    def _entries(self, layout: struct.Struct, table: range) -> Iterator[tuple[int, ...]]:
        step = _ENTRIES_AT_ONCE * layout.size
        for start in range(table.start, min(table.stop, len(self._data)), step):
            part = self._data[start : min(start + step, table.stop)]
            yield from layout.iter_unpack(part[: len(part) - len(part) % layout.size])

    def _name(self, offset: int, budget: int) -> bytes:
        """Return a symbol's name with its NUL. `budget` is what is left of the bytes to read."""
        start = self._tables.strings + offset
        end = self._data.find(b"\0", start, len(self._data))
        if end < 0:
            raise ValueError("a name runs past the end of the file")
        if end - start > limits.TEXT_BYTES:
            raise limits.exceeded(f"a symbol of {self._path}", limits.TEXT_BYTES, "bytes")
        if end - start > budget:
            raise limits.exceeded(self._path, limits.SYMBOL_BYTES, "bytes of symbol names")
        return self._data[start : end + 1]

    def _version(self, index: int) -> int:
        table = self._tables.version_indices
        return 1 if table is None else int(unpack(_HALF, self._data, table + 2 * index)[0])

    def _word(self, offset: int) -> int:
        return int(unpack(_WORD, self._data, offset)[0])

    def _reference_limit(self) -> int:
        if self._tables.sysv_hash is not None:
            return self._word(self._tables.sysv_hash + 4)
        if self._tables.gnu_hash is not None and (first_hashed := self._word(self._tables.gnu_hash + 4)) > 1:
            return first_hashed
        # GNU ld writes a dummy hash table when nothing is exported.
        return max(self._called | self._addressed, default=0) + 1

    @cached_property
    def _gnu_layout(self) -> tuple[int, int, int, int]:
        """The bucket count and offset, the first hashed symbol, and where symbol 0's hash would be."""
        table = self._tables.gnu_hash or 0
        size, first, bloom_words = unpack(_GNU_HEADER, self._data, table)
        buckets = table + 16 + 8 * bloom_words
        return size, buckets, first, buckets + 4 * (size - first)

    def _in_gnu_table(self, reference: Reference) -> list[int]:
        size, buckets, first, hashes = self._gnu_layout
        data, word, hashed = self._data, _WORD.unpack, _gnu_hash(reference.raw_name)
        bucket = buckets + 4 * (hashed % size)
        (start,) = word(data[bucket : bucket + 4])
        found: list[int] = []
        if not start or start < first:
            return found
        for index in range(start, start + limits.HASH_CHAIN):
            (entry,) = word(data[hashes + 4 * index : hashes + 4 * index + 4])
            if entry | 1 == hashed | 1:
                found.append(index)
            if entry & 1:
                return found
        raise limits.exceeded(f"a hash chain of {self._path}", limits.HASH_CHAIN, "symbols")

    def _in_sysv_table(self, reference: Reference) -> list[int]:
        return self._by_name.get(reference.raw_name, [])[: limits.HASH_CHAIN]

    @cached_property
    def _by_name(self) -> dict[bytes, list[int]]:
        indices: dict[bytes, list[int]] = {}
        budget = limits.SYMBOL_BYTES
        with contextlib.suppress(struct.error, ValueError):
            for index, (offset, _, section) in enumerate(self._symbols()):
                if section:
                    name = self._name(offset, budget)
                    budget -= len(name)
                    indices.setdefault(name, []).append(index)
        return indices

    @property
    def size(self) -> int:
        """A number that grows with the file's definitions."""
        table = self._tables.gnu_hash or self._tables.sysv_hash or 0
        return int.from_bytes(self._data[table : table + 4], "little")
