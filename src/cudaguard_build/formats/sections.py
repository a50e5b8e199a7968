"""Finds a section in an ELF or PE file."""

from contextlib import suppress

from ..local_files import read_bytes
from .elf import read as elf
from .elf.contents import open_contents
from .pe import read as pe

_IN_PE = {b".nv_fatbin": b".nv_fatb", b".rodata": b".rdata"}


def section(path: str, name: bytes) -> range | None:
    """Return where a section, given by its ELF name, is in a file."""
    start = read_bytes(path, len(elf.MAGIC))
    if start.startswith(b"MZ"):
        return pe.section(path, _IN_PE[name])
    with suppress(OSError, *elf.DAMAGE):
        return elf.Parser(path, open_contents(path)).section(name) if start == elf.MAGIC else None
    return None
