"""Sections, which the loader never reads, through pyelftools. Import this only where it is needed."""

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile


def section_span(path: str, name: str) -> tuple[int, int]:
    """Return where a section starts and ends in the file, or (0, 0) if it has none that can be read."""
    with open(path, "rb") as file:
        try:
            elf = ELFFile(file)
            section = elf.get_section_by_name(name)
        except ELFError:
            return 0, 0
        if not section:
            return 0, 0
        return section["sh_offset"], min(section["sh_offset"] + section["sh_size"], elf.stream_len)
