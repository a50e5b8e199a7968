"""Signs that a binary opens a CUDA library by name, which its list of dependencies does not show."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from .. import catalog
from ..native import read_at
from .elf.binary import Binary
from .pe.file import PeFile
from .sections import section

_MAX_BYTES, _AT_ONCE, _LONGEST_NAME = 256 << 20, 1 << 20, 64
_DLL_NAME, _SO_NAME = (
    re.compile(rb"(?:cu|nv)[\w-]{1,40}\.dll"),
    re.compile(rb"lib(?:cu|nv|nccl)[\w-]*\.so[.\d]*"),
)


def named_cuda_libraries(binary: Binary) -> Iterator[str]:
    """Yield the CUDA libraries that its constant strings name, and that are not among its dependencies."""
    known = set(map(catalog.stem, (binary.soname or binary.title, *binary.needed)))
    pattern = _DLL_NAME if isinstance(binary, PeFile) else _SO_NAME
    for piece in constant_strings(binary):
        names = (os.fsdecode(each[0]) for each in pattern.finditer(piece) if each.start() < _AT_ONCE)
        yield from (x for x in names if catalog.is_cuda_library(x) and catalog.stem(x) not in known)


def constant_strings(binary: Binary) -> Iterator[bytes]:
    """Yield its read-only data, in pieces that overlap by the length of a name.

    They are read and not mapped, since the pages of a mapping stay in memory after a search.
    """
    with suppress(OSError, ValueError), open(binary.file, "rb") as file:
        span = (section(binary.file, b".rodata") or range(os.fstat(file.fileno()).st_size))[:_MAX_BYTES]
        for start in span[::_AT_ONCE]:
            yield read_at(file.fileno(), min(_AT_ONCE, span.stop - start) + _LONGEST_NAME, start)
