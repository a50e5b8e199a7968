"""Reads a PE file with pefile. Each call maps the file only briefly, since Windows locks a mapped file."""

from __future__ import annotations

import mmap
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

from ... import limits
from ...filesystem import FileSystem
from ...local_files import modified
from ..elf.binary import BadFile
from .file import NOT_A_DLL, PeFile

if TYPE_CHECKING:
    import pefile

_EXPORTS, _IMPORTS, _RESOURCES, _DELAY_IMPORTS = 0, 1, 2, 13
_MACHINES = {0x8664: "x86_64", 0x14C: "x86", 0xAA64: "aarch64"}
_IS_DLL = 0x2000
_SECTOR = 512  # the last section may lack its padding
_MICROSOFT = "Microsoft Corporation".encode("utf-16-le")
_EXPORT_DIRECTORY = struct.Struct("<16x5I")  # first ordinal, functions, names, and where those two tables are
# pefile lets some of these escape from a damaged file.
_DAMAGE = (struct.error, ValueError, LookupError, AttributeError, TypeError, OverflowError)
_LONGEST_IMPORT = 512  # pefile cuts a name there

Symbol = str | int  # a name or an ordinal


@contextmanager
def _parsed(path: str) -> Iterator[pefile.PE]:
    import pefile  # a dependency that may be absent on Linux

    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            yield pefile.PE(data=data, fast_load=True)
        except pefile.PEFormatError as error:
            raise ValueError(error) from None


def read_binary(fs: FileSystem, path: str) -> PeFile | BadFile | None:
    """Return the file, or why the loader cannot use it, or None if it does not exist."""
    if not (status := fs.status(path)):
        return None
    if not stat.S_ISREG(status.st_mode):
        return BadFile(path, "a directory" if stat.S_ISDIR(status.st_mode) else "not a regular file", "skip")
    try:
        with _parsed(source := fs.locate(path)) as pe:
            ends = (x.PointerToRawData + x.SizeOfRawData for x in pe.sections if x.SizeOfRawData)
            is_cut = max(ends, default=0) >= status.st_size + _SECTOR
            if is_cut or len(pe.sections) < pe.FILE_HEADER.NumberOfSections:
                return BadFile(path, "truncated", "fail", NOT_A_DLL)
            return _describe(pe, path, source, (status.st_dev, status.st_ino) if status.st_ino else None)
    except OSError:
        return BadFile(path, "unreadable", "skip", kind="unopenable")
    except _DAMAGE:
        what = "not a valid Windows program or DLL" if status.st_size else "an empty file"
        return BadFile(path, what, "fail", NOT_A_DLL)


def _describe(pe: pefile.PE, path: str, source: str, inode: tuple[int, int] | None) -> PeFile:
    pe.parse_data_directories([_IMPORTS, _DELAY_IMPORTS], import_dllnames_only=True)
    needed, delayed = (tuple(dict.fromkeys(map(_dll_name, each))) for each in _import_tables(pe))
    resources = _section(pe, b".rsrc") or range(0)
    return PeFile(
        path,
        _MACHINES.get(pe.FILE_HEADER.Machine, "another processor"),
        is_program=not pe.FILE_HEADER.Characteristics & _IS_DLL,
        needed=needed,
        inode=inode,
        file=source,
        delayed=delayed,
        linker=(pe.OPTIONAL_HEADER.MajorLinkerVersion, pe.OPTIONAL_HEADER.MinorLinkerVersion),
        is_microsofts=pe.__data__.find(_MICROSOFT, resources.start, resources.stop) >= 0,
    )


def _import_tables(pe: pefile.PE) -> Iterator[list[pefile.ImportDescData]]:
    return (getattr(pe, name, []) for name in ("DIRECTORY_ENTRY_IMPORT", "DIRECTORY_ENTRY_DELAY_IMPORT"))


def _dll_name(entry: pefile.ImportDescData) -> str:
    name: str = entry.dll.decode("latin-1")
    return name if "." in name else f"{name}.dll"


def imported_symbols(path: str) -> dict[str, list[Symbol]]:
    """Return what a file imports from each DLL, by that DLL's name in lower case."""
    symbols: dict[str, list[Symbol]] = {}
    with suppress(OSError, *_DAMAGE), _parsed(path) as pe:
        pe.parse_data_directories([_IMPORTS, _DELAY_IMPORTS])
        for entry in (each for table in _import_tables(pe) for each in table):
            own = (x.ordinal if x.import_by_ordinal else x.name.decode("latin-1") for x in entry.imports)
            symbols.setdefault(_dll_name(entry).lower(), []).extend(own)
    return symbols


def exported_symbols(path: str) -> frozenset[Symbol] | None:
    """Return a DLL's names and ordinals, or None if they cannot be read.

    pefile's own list ends at the first name that it rejects, which would make the rest seem missing.
    """
    with suppress(OSError, *_DAMAGE), _parsed(path) as pe:
        directory = pe.OPTIONAL_HEADER.DATA_DIRECTORY[_EXPORTS]
        if not directory.VirtualAddress:
            return frozenset()
        first, functions, names, addresses, pointers = _EXPORT_DIRECTORY.unpack(
            pe.get_data(directory.VirtualAddress, _EXPORT_DIRECTORY.size)
        )
        if max(functions, names) > limits.SYMBOLS:
            return None
        shift = pe.get_offset_from_rva(directory.VirtualAddress) - directory.VirtualAddress
        texts = (_text(pe.__data__, each + shift) for each in _words(pe, pointers, names))
        ordinals = (n for n, address in enumerate(_words(pe, addresses, functions), first) if address)
        return frozenset[Symbol]([*texts, *ordinals])
    return None


def _words(pe: pefile.PE, address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}I", pe.get_data(address, 4 * count)) if count else ()


def _text(data: mmap.mmap, offset: int) -> str:
    """Return a name, cut where pefile cuts the name of an import."""
    return data[offset : offset + _LONGEST_IMPORT].partition(b"\0")[0].decode("latin-1")


def file_version(path: str) -> tuple[int, ...]:
    """Return the four numbers of a file's version resource, or nothing."""
    return _file_version(path, modified(path))


@cache  # the search for a fix asks again in each trial
def _file_version(path: str, _written: int) -> tuple[int, ...]:
    with suppress(OSError, *_DAMAGE), _parsed(path) as pe:
        pe.parse_data_directories([_RESOURCES])
        fixed = pe.VS_FIXEDFILEINFO[0]
        return *divmod(fixed.FileVersionMS, 1 << 16), *divmod(fixed.FileVersionLS, 1 << 16)
    return ()


def section(path: str, name: bytes) -> range | None:
    """Return the byte range of a section in the file."""
    return _section_of_file(path, name, modified(path))


@cache
def _section_of_file(path: str, name: bytes, _written: int) -> range | None:
    with suppress(OSError, *_DAMAGE), _parsed(path) as pe:
        return _section(pe, name)
    return None


def _section(pe: pefile.PE, name: bytes) -> range | None:
    named = (each for each in pe.sections if each.Name.rstrip(b"\0") == name)
    return next((range(x.PointerToRawData, x.PointerToRawData + x.SizeOfRawData) for x in named), None)
