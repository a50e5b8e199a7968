"""Turns a file into a Binary, from its program headers alone, as ld.so does."""

import errno
import mmap
import os
import stat
from collections.abc import Iterator
from functools import cache
from typing import Any

from elftools.construct import ConstructError
from elftools.elf.structs import ELFStructs

from .binary import BadFile, Binary
from .symbols import SymbolTable, Tables, read_string

MAGIC = b"\x7fELF"
_HEADER_SIZE = 64
_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
_SYSV_OR_LINUX_ABI = (0, 3)
_DF_BIND_NOW = 0x8
_DF_1_NOW, _DF_1_NOOPEN, _DF_1_NODEFLIB, _DF_1_PIE = 0x1, 0x40, 0x800, 0x8000000
_VERSION_IS_BASE, _VERSION_IS_WEAK = 0x1, 0x2


def read_binary(path: str) -> Binary | BadFile | None:
    """None means that nothing has this name."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return BadFile(path, "a folder", "fail", "cannot read file data: Error 21")
        if not stat.S_ISREG(status.st_mode):
            return BadFile(path, "not a regular file", "fail", "file too short")
        if status.st_size < _HEADER_SIZE:
            what = "too short to be an ELF file" if status.st_size else "an empty file"
            return BadFile(path, what, "fail", "file too short")
        with open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        if error.errno == errno.ELOOP:
            return BadFile(path, "a symlink loop", "abandon")
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return BadFile(path, "a dangling symlink", "skip") if os.path.islink(path) else None
        return BadFile(path, "unreadable", "skip") if os.path.lexists(path) else None
    try:
        return _refusal(path, data) or _Parser(path, data).binary((status.st_dev, status.st_ino))
    except (ConstructError, ValueError, OverflowError):
        return BadFile(path, "a cut or damaged ELF file", "fail", "cannot read file data")


def _refusal(path: str, data: mmap.mmap) -> BadFile | None:
    if data[:4] != MAGIC:
        return BadFile(path, "not an ELF file", "fail", "invalid ELF header")
    if data[4] != 2:
        return BadFile(path, "a 32-bit file", "skip", "wrong ELF class: ELFCLASS32")
    if data[5] != 1:
        if _parse("Elf_Ehdr", data, 0).e_machine not in _MACHINES:
            return BadFile(path, "for another processor", "skip")
        return BadFile(path, "a big-endian file", "fail", "ELF file data encoding not little-endian")
    if data[7] not in _SYSV_OR_LINUX_ABI:
        return BadFile(path, "for another operating system", "fail", "ELF file OS ABI invalid")
    return None


@cache
def _structs() -> Any:
    structs: Any = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


def _parse(name: str, data: mmap.mmap, offset: int) -> Any:
    return getattr(_structs(), name).parse(data[offset : offset + _HEADER_SIZE])


class _Parser:
    def __init__(self, path: str, data: mmap.mmap) -> None:
        self._path = path
        self._data = data
        self._header = header = _parse("Elf_Ehdr", data, 0)
        offsets = (header.e_phoff + n * header.e_phentsize for n in range(header.e_phnum))
        self._segments = [_parse("Elf_Phdr", data, offset) for offset in offsets]
        self._tags: dict[str, list[int]] = {}
        for segment in self.of_type("PT_DYNAMIC")[:1]:
            for offset in range(segment.p_offset, segment.p_offset + segment.p_filesz, 16):
                entry = _parse("Elf_Dyn", data, offset)
                if entry.d_tag == "DT_NULL":
                    break
                self._tags.setdefault(entry.d_tag, []).append(entry.d_val)
        self._strings = self._table("DT_STRTAB") or 0

    def binary(self, inode: tuple[int, int]) -> Binary | BadFile:
        if self._header.e_type not in ("ET_DYN", "ET_EXEC"):
            return BadFile(self._path, "an object file", "fail", "only ET_DYN and ET_EXEC can be loaded")
        loaded = self.of_type("PT_LOAD")
        if not loaded or any(s.p_offset + s.p_filesz > len(self._data) for s in loaded):
            return BadFile(self._path, "a cut ELF file", "fail", "Bus error")
        defined = dict(self._defined_versions())
        needs = list(self._needed_versions())
        required: dict[str, tuple[str, ...]] = {}
        for _, library, version, weak in needs:
            required[library] = required.get(library, ()) + (() if weak else (version,))
        flags = self._value("DT_FLAGS_1")
        interpreters = [read_string(self._data, s.p_offset) for s in self.of_type("PT_INTERP")]
        return Binary(
            path=self._path,
            machine=_MACHINES.get(self._header.e_machine, str(self._header.e_machine)),
            is_program=self._header.e_type == "ET_EXEC" or bool(flags & _DF_1_PIE),
            soname=self._last_string("DT_SONAME"),
            needed=self._all_strings("DT_NEEDED"),
            rpath=self._last_string("DT_RPATH"),
            runpath=self._last_string("DT_RUNPATH"),
            interpreter=next(iter(interpreters), None),
            filters=self._all_strings("DT_FILTER"),
            bind_now=bool(
                flags & _DF_1_NOW or self._value("DT_FLAGS") & _DF_BIND_NOW or "DT_BIND_NOW" in self._tags
            ),
            no_default_folders=bool(flags & _DF_1_NODEFLIB),
            no_dlopen=bool(flags & _DF_1_NOOPEN),
            versions=frozenset(defined.values()),
            version_needs=required,
            symbols=self._symbols(defined, {index: (library, name) for index, library, name, _ in needs}),
            inode=inode,
        )

    def _symbols(self, defined: dict[int, str], needed: dict[int, tuple[str, str]]) -> SymbolTable | None:
        symbols = self._table("DT_SYMTAB")
        if symbols is None:
            return None
        tables = Tables(
            symbols=symbols,
            strings=self._strings,
            gnu_hash=self._table("DT_GNU_HASH"),
            sysv_hash=self._table("DT_HASH"),
            version_indices=self._table("DT_VERSYM"),
            call_relocations=self._span("DT_JMPREL", "DT_PLTRELSZ"),
            other_relocations=self._span("DT_RELA", "DT_RELASZ"),
        )
        return SymbolTable(self._data, tables, defined, needed)

    def _defined_versions(self) -> Iterator[tuple[int, str]]:
        for offset, entry in self._chain("Elf_Verdef", "vd_next", self._table("DT_VERDEF")):
            if not entry.vd_flags & _VERSION_IS_BASE:
                name = _parse("Elf_Verdaux", self._data, offset + entry.vd_aux).vda_name
                yield entry.vd_ndx, self._string(name)

    def _needed_versions(self) -> Iterator[tuple[int, str, str, bool]]:
        for offset, entry in self._chain("Elf_Verneed", "vn_next", self._table("DT_VERNEED")):
            library = self._string(entry.vn_file)
            for _, need in self._chain("Elf_Vernaux", "vna_next", offset + entry.vn_aux):
                yield need.vna_other, library, self._string(need.vna_name), need.vna_flags & _VERSION_IS_WEAK

    def _chain(self, name: str, link: str, offset: int | None) -> Iterator[tuple[int, Any]]:
        while offset is not None:
            entry = _parse(name, self._data, offset)
            yield offset, entry
            offset = offset + entry[link] if entry[link] else None

    def of_type(self, kind: str) -> list[Any]:
        return [segment for segment in self._segments if segment.p_type == kind]

    def _value(self, tag: str) -> int:
        return self._tags.get(tag, [0])[-1]

    def _table(self, tag: str) -> int | None:
        if tag not in self._tags:
            return None
        address = self._value(tag)
        for segment in self.of_type("PT_LOAD"):
            if segment.p_vaddr <= address <= segment.p_vaddr + segment.p_filesz:
                return int(address - segment.p_vaddr + segment.p_offset)
        raise ValueError(f"{tag} lies outside the file")

    def _span(self, tag: str, size_tag: str) -> slice:
        size = self._value(size_tag)
        start = (self._table(tag) or 0) if size else 0
        return slice(start, start + size)

    def _string(self, offset: int) -> str:
        return read_string(self._data, self._strings + offset)

    def _all_strings(self, tag: str) -> tuple[str, ...]:
        return tuple(map(self._string, self._tags.get(tag, ())))

    def _last_string(self, tag: str) -> str | None:
        return self._string(self._value(tag)) if tag in self._tags else None


def read_note(path: str, owner: bytes) -> bytes:
    """The content of a sound ELF file's first note by `owner`, or nothing."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for segment in _Parser(path, data).of_type("PT_NOTE"):
            notes = data[segment.p_offset : segment.p_offset + segment.p_filesz]
            if (name := notes.find(owner + b"\0")) >= 12:
                start = name + (len(owner) + 4) // 4 * 4
                return notes[start : start + int.from_bytes(notes[name - 8 : name - 4], "little")]
    return b""


def find_section(data: mmap.mmap, name: str) -> tuple[int, int]:
    """Where a section starts and ends in the file; (0, 0) if there is none of that name."""
    header = _parse("Elf_Ehdr", data, 0)
    sections = [
        _parse("Elf_Shdr", data, header.e_shoff + n * header.e_shentsize) for n in range(header.e_shnum)
    ]
    for section in sections if header.e_shstrndx < len(sections) else ():
        if read_string(data, sections[header.e_shstrndx].sh_offset + section.sh_name) == name:
            return section.sh_offset, min(section.sh_offset + section.sh_size, len(data))
    return 0, 0
