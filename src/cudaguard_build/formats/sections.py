"""Reads this platform's binary format: ELF on Linux, and PE on Windows."""

from contextlib import suppress

from ..native import IS_WINDOWS
from .elf import read as elf
from .elf.binary import BadFile, Binary
from .elf.contents import open_contents

MAGIC = b"MZ" if IS_WINDOWS else elf.MAGIC
_IN_PE = {b".nv_fatbin": b".nv_fatb", b".rodata": b".rdata"}


def read_binary(path: str) -> Binary | BadFile | None:
    """Return the file as a Binary, or why it is none, or None where nothing has this name."""
    if IS_WINDOWS:
        from .pe import read as pe  # only here, so that a bare checkout can say that it lacks pefile

        return pe.read_binary(path)
    return elf.read_binary(path)


def section(path: str, name: bytes) -> range | None:
    """Return where the section lies that ELF calls so."""
    if IS_WINDOWS:
        from .pe import read as pe

        return pe.section(path, _IN_PE[name])
    with suppress(OSError, *elf.DAMAGE):
        return elf.Parser(path, open_contents(path)).section(name)
    return None
