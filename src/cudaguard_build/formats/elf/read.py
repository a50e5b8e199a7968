"""Turns a file into a Binary, from its program headers alone, as ld.so does.

The layouts are those of elf(5). Importing pyelftools and parsing with it would double the cost of the models;
the tests compare the two.
"""

import errno
import itertools
import os
import stat
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ... import limits
from ...errors import CannotCheck
from ...filesystem import FileSystem
from .binary import CRASH, BadFile, Binary
from .contents import Contents, open_contents, unpack
from .symbols import SymbolTable, Tables

MAGIC = b"\x7fELF"
_HEADER = struct.Struct("<16xHH12xQQ6xHHHHH")
_SEGMENT = struct.Struct("<I4xQQ8xQ")
_SECTION = struct.Struct("<I20xQQ")  # name, offset, size
_DYNAMIC = struct.Struct("<QQ")
# Each of these three ends with the distance to the next of its kind.
_VERDEF = struct.Struct("<2xHH6xII")  # flags, index, distance to its name
_VERNEED = struct.Struct("<4xIII")  # file, distance to its first version
_VERNAUX = struct.Struct("<4xHHII")  # flags, index, name
_VERDAUX = struct.Struct("<I")  # name
_MACHINES = {62: "x86_64", 183: "aarch64"}
_SYSV_OR_LINUX_ABI = (0, 3)
_ET_EXEC, _ET_DYN = 2, 3
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_NOTE = 1, 2, 3, 4
_NEEDED, _PLTRELSZ, _HASH, _STRTAB, _SYMTAB, _RELA, _RELASZ = 1, 2, 4, 5, 6, 7, 8
_SONAME, _RPATH, _JMPREL, _BIND_NOW, _RUNPATH, _FLAGS = 14, 15, 23, 24, 29, 30
_GNU_HASH, _VERSYM, _FLAGS_1, _FILTER = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB, 0x7FFFFFFF
_VERSIONS_DEFINED, _VERSIONS_NEEDED = 0x6FFFFFFC, 0x6FFFFFFE
_DF_BIND_NOW = 0x8
_DF_1_NOW, _DF_1_NOOPEN, _DF_1_NODEFLIB, _DF_1_PIE = 0x1, 0x40, 0x800, 0x8000000
_VERSION_IS_BASE, _VERSION_IS_WEAK = 0x1, 0x2
_OUT_OF_RESOURCES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE)
DAMAGE = (struct.error, ValueError, OverflowError)  # what parsing a damaged file raises
_Entry = TypeVar("_Entry")


class _Header(NamedTuple):
    type: int
    arch: int
    segments_at: int
    sections_at: int
    segment_size: int
    segments: int
    section_size: int
    sections: int
    section_of_names: int


class _Segment(NamedTuple):
    type: int
    offset: int
    address: int
    size: int


def read_binary(fs: FileSystem, path: str) -> Binary | BadFile | None:
    """Return the file as a Binary, or why it is not one, or None if it does not exist."""
    try:
        status = os.stat(source := fs.locate(path))
        if stat.S_ISDIR(status.st_mode):
            return BadFile(path, "a directory", "fail", "cannot read file data: Error 21", "directory")
        if not stat.S_ISREG(status.st_mode):
            return BadFile(path, "not a regular file", "fail", "file too short")
        if status.st_size < _HEADER.size:
            what = "too short to be an ELF file" if status.st_size else "an empty file"
            return BadFile(path, what, "fail", "file too short", is_empty=not status.st_size)
        data = open_contents(source)
    except OSError as error:
        if error.errno in _OUT_OF_RESOURCES:  # which says nothing about the file
            raise CannotCheck(f"{path} cannot be read: {error.strerror}") from None
        if error.errno == errno.ELOOP:
            return BadFile(path, "a symlink loop", "abandon", kind="unopenable")
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            what, exists = "a dangling symlink", fs.is_link(path)
        else:
            what, exists = "unreadable", fs.exists(path, follow=False)
        return BadFile(path, what, "skip", kind="unopenable") if exists else None
    except ValueError:  # a NUL in the path, or a file that was emptied just now
        return None
    try:
        result = _refusal(path, data) or Parser(path, data).binary(source, (status.st_dev, status.st_ino))
    except DAMAGE:
        return BadFile(path, "a truncated or corrupt ELF file", "fail", "cannot read file data", "corrupt")
    if isinstance(result, Binary) and ord(data[7:8]) not in _SYSV_OR_LINUX_ABI:
        what, says = "built for another operating system", "ELF file OS ABI invalid"
        return BadFile(path, what, "fail", says, linkable=result)
    return replace(result, real_path=fs.resolve(path)) if isinstance(result, Binary) else result


def machine_in_header(start: bytes) -> str | None:
    """Return the supported processor that the first bytes of a 64-bit file name, if any."""
    return _MACHINES.get(int.from_bytes(start[18:20], "little")) if start.startswith(MAGIC + b"\2") else None


def for_another_processor(path: str) -> BadFile:
    return BadFile(path, "built for another processor", "skip", kind="foreign")


def _refusal(path: str, data: Contents) -> BadFile | None:
    if data[:4] != MAGIC:
        return BadFile(path, "not an ELF file", "fail", "invalid ELF header")
    if data[4:5] != b"\2":
        return BadFile(path, "a 32-bit file", "skip", "wrong ELF class: ELFCLASS32", "32-bit")
    if data[5:6] != b"\1":
        if _Header(*unpack(_HEADER, data, 0)).arch not in _MACHINES:
            return for_another_processor(path)
        says = "ELF file data encoding not little-endian"
        return BadFile(path, "a big-endian file", "fail", says, "corrupt")
    return None


class Parser:
    """Reads a 64-bit little-endian file. A damaged one raises one of DAMAGE."""

    def __init__(self, path: str, data: Contents) -> None:
        self._path = path
        self._data = data
        self._header = header = _Header(*unpack(_HEADER, data, 0))
        offsets = (header.segments_at + n * header.segment_size for n in range(header.segments))
        self._segments = [_Segment(*unpack(_SEGMENT, data, offset)) for offset in offsets]
        self._tags: dict[int, list[int]] = {}
        self._strings = 0

    def binary(self, source: str, inode: tuple[int, int]) -> Binary | BadFile:
        header, length = self._header, len(self._data)
        if header.type not in (_ET_DYN, _ET_EXEC):
            return BadFile(self._path, "an object file", "fail", "only ET_DYN and ET_EXEC can be loaded")
        loaded = self._of_type(_PT_LOAD)
        if not loaded or any(each.offset + each.size > length for each in loaded):
            return BadFile(self._path, "a truncated ELF file", "fail", CRASH, "corrupt")
        self._read_tags()
        defined = dict(self._at_most(self._defined_versions(), "versions"))
        needs = list(self._at_most(self._needed_versions(), "versions"))
        required: dict[str, list[str]] = {}
        for _, library, version, weak in needs:
            required.setdefault(library, []).extend(() if weak else [version])
        flags = self._value(_FLAGS_1)
        end_of_sections = header.sections_at + header.sections * header.section_size
        return Binary(
            path=self._path,
            arch=_MACHINES.get(header.arch, f"processor {header.arch}"),
            is_program=header.type == _ET_EXEC or bool(flags & _DF_1_PIE),
            soname=self._last_string(_SONAME, limits.NAME_BYTES),
            needed=self._names(_NEEDED),
            rpath=self._last_string(_RPATH, limits.TEXT_BYTES),
            runpath=self._last_string(_RUNPATH, limits.TEXT_BYTES),
            interpreter=next((self._string_at(each.offset) for each in self._of_type(_PT_INTERP)), None),
            filters=self._names(_FILTER),
            bind_now=bool(flags & _DF_1_NOW or self._value(_FLAGS) & _DF_BIND_NOW or _BIND_NOW in self._tags),
            no_default_dirs=bool(flags & _DF_1_NODEFLIB),
            no_dlopen=bool(flags & _DF_1_NOOPEN),
            versions=frozenset(defined.values()),
            version_needs={library: tuple(versions) for library, versions in required.items()},
            sections="none" if not header.sections_at else "cut" if end_of_sections > length else "whole",
            symbols=self._symbols(defined, {index: (library, name) for index, library, name, _ in needs}),
            inode=inode,
            file=source,
        )

    def note(self, owner: bytes) -> bytes:
        """Return the content of the first note by `owner`, or nothing."""
        for segment in self._of_type(_PT_NOTE)[: limits.NESTING]:
            notes = self._data[segment.offset : segment.offset + min(segment.size, limits.TEXT_BYTES)]
            if (name := notes.find(owner + b"\0")) >= 12:
                start = name + (len(owner) + 4) // 4 * 4
                return notes[start : start + int.from_bytes(notes[name - 8 : name - 4], "little")]
        return b""

    def section(self, name: bytes) -> range | None:
        """Return the byte range of a section in the file."""
        header = self._header
        if not 0 < header.section_of_names < header.sections:
            return None
        places = [header.sections_at + n * header.section_size for n in range(header.sections)]
        _, start, size = unpack(_SECTION, self._data, places[header.section_of_names])
        names, wanted = self._data[start : start + min(size, limits.TEXT_BYTES)], name + b"\0"
        for place in places if wanted in names else ():
            at, start, size = unpack(_SECTION, self._data, place)
            if names.startswith(wanted, at):
                return range(start, min(start + size, len(self._data)))
        return None

    def _read_tags(self) -> None:
        for segment in self._of_type(_PT_DYNAMIC)[:1]:
            offsets = range(segment.offset, segment.offset + segment.size, _DYNAMIC.size)
            entries = (unpack(_DYNAMIC, self._data, offset) for offset in offsets)
            for tag, value in self._at_most(itertools.takewhile(lambda x: x[0], entries), "dynamic entries"):
                self._tags.setdefault(tag, []).append(value)
        self._strings = self._table(_STRTAB) or 0

    def _at_most(self, entries: Iterator[_Entry], unit: str) -> Iterator[_Entry]:
        yield from itertools.islice(entries, limits.TABLE_ENTRIES)
        if next(entries, None):
            raise limits.exceeded(self._path, limits.TABLE_ENTRIES, unit)

    def _symbols(self, defined: dict[int, str], needed: dict[int, tuple[str, str]]) -> SymbolTable | None:
        symbols = self._table(_SYMTAB)
        if symbols is None:
            return None
        tables = Tables(
            symbols=symbols,
            strings=self._strings,
            gnu_hash=self._table(_GNU_HASH),
            sysv_hash=self._table(_HASH),
            version_indices=self._table(_VERSYM),
            call_relocations=self._span(_JMPREL, _PLTRELSZ),
            other_relocations=self._span(_RELA, _RELASZ),
        )
        return SymbolTable(self._path, self._data, tables, defined, needed)

    def _defined_versions(self) -> Iterator[tuple[int, str]]:
        for offset, (flags, index, distance) in self._chain(_VERDEF, self._table(_VERSIONS_DEFINED)):
            if not flags & _VERSION_IS_BASE:
                yield index, self._string(*unpack(_VERDAUX, self._data, offset + distance))

    def _needed_versions(self) -> Iterator[tuple[int, str, str, int]]:
        for offset, (file, distance) in self._chain(_VERNEED, self._table(_VERSIONS_NEEDED)):
            library = self._string(file)
            for _, (flags, index, name) in self._chain(_VERNAUX, offset + distance):
                yield index, library, self._string(name), flags & _VERSION_IS_WEAK

    def _chain(self, layout: struct.Struct, offset: int | None) -> Iterator[tuple[int, list[int]]]:
        while offset is not None:
            *fields, distance = unpack(layout, self._data, offset)
            yield offset, fields
            offset = offset + distance if distance else None

    def _of_type(self, kind: int) -> list[_Segment]:
        return [segment for segment in self._segments if segment.type == kind]

    def _value(self, tag: int) -> int:
        return self._tags.get(tag, [0])[-1]

    def _table(self, tag: int) -> int | None:
        if tag not in self._tags:
            return None
        address = self._value(tag)
        for segment in self._of_type(_PT_LOAD):
            if segment.address <= address <= segment.address + segment.size:
                return address - segment.address + segment.offset
        raise ValueError("a table is outside the file")

    def _span(self, tag: int, size_tag: int) -> range:
        size = self._value(size_tag)
        start = (self._table(tag) or 0) if size else 0
        return range(start, min(start + size, len(self._data)))

    def _string_at(self, start: int, limit: int = limits.NAME_BYTES) -> str:
        end = self._data.find(b"\0", start, start + limit + 1)
        if end >= 0:
            return os.fsdecode(self._data[start:end])
        if start + limit < len(self._data):
            raise limits.exceeded(f"a name in {self._path}", limit, "bytes")
        raise ValueError("a string runs past the end of the file")

    def _string(self, offset: int, limit: int = limits.NAME_BYTES) -> str:
        return self._string_at(self._strings + offset, limit)

    def _names(self, tag: int) -> tuple[str, ...]:
        if len(offsets := self._tags.get(tag, ())) > limits.LIBRARIES:
            raise limits.exceeded(self._path, limits.LIBRARIES, "libraries to find")
        return tuple(map(self._string, offsets))

    def _last_string(self, tag: int, limit: int) -> str | None:
        return self._string(self._value(tag), limit) if tag in self._tags else None


def read_note(path: str, owner: bytes) -> bytes:
    """Return the first note by `owner` in a valid ELF file, or nothing."""
    return Parser(path, open_contents(path)).note(owner)
