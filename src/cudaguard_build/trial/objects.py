"""Reads the symbols of object files and archives, to explain a failed link. A healthy trial needs none."""

import io
import os
import struct
from contextlib import suppress

from ..local_files import read_bytes

_ARCHIVE, _HEADER = b"!<arch>\n", 60


def undefined_in(content: bytes) -> set[str]:
    """Return the symbols that an object file needs. A bare checkout lacks pyelftools, and gets none."""
    with suppress(ImportError):
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile
        from elftools.elf.sections import SymbolTableSection

        with suppress(ELFError):
            sections = ELFFile(io.BytesIO(content)).iter_sections()
            tables = (each for each in sections if isinstance(each, SymbolTableSection))
            symbols = (each for table in tables for each in table.iter_symbols())
            return {each.name for each in symbols if each["st_shndx"] == "SHN_UNDEF" and each.name}
    return set()


def defined_in_archive(path: str) -> set[str]:
    """Return the symbols in the index of a static library, which pyelftools has no reader for."""
    start = len(_ARCHIVE) + _HEADER
    head = read_bytes(path, start)
    with suppress(ValueError, struct.error):
        if head.startswith(_ARCHIVE + b"/ "):
            index = read_bytes(path, start + int(head[-12:-2]))[start:]
            (count,) = struct.unpack_from(">I", index)
            return set(os.fsdecode(index[4 + 4 * count :]).split("\0"))
    return set()
