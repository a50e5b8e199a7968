"""Determines whether a binary involves CUDA."""

import os
import re
from functools import lru_cache

from .. import catalog
from .device_code import has_device_code
from .elf.binary import Binary
from .pe.file import PeFile

_TORCH_LIBRARY = re.compile(r"(lib)?(c10|torch)(_(cpu|cuda|python|hip|xpu|nvshmem)\w*)?\.(so[.\d]*|dll)")


def involves_cuda(binary: Binary) -> bool:
    """Return whether it is or needs a CUDA library, or has GPU code, as one with a static cudart does."""
    names = (binary.soname or binary.title, *binary.needed, *binary.delayed)
    return any(map(catalog.is_cuda_library, names)) or has_device_code(binary)


def needs_torch(binary: Binary) -> bool:
    return any(map(is_torch_library, binary.needed))


def is_torch_library(name: str) -> bool:
    """Return whether a library is torch's own, unlike libtorchaudio.so."""
    return bool(_TORCH_LIBRARY.fullmatch(name))


@lru_cache(64)  # every load of a build asks about the same few
def is_stub(library: Binary) -> bool:
    """Return whether a library is a stub: right for linking, and useless when loaded."""
    name = library.soname or library.path
    if isinstance(library, PeFile) or library.planned or not catalog.is_cuda_library(name):
        return False
    in_stubs = os.path.basename(os.path.dirname(library.real_path or library.path)) == "stubs"
    is_hollow = not library.needed and not (library.symbols and library.symbols.references)
    return in_stubs or (is_hollow and catalog.is_driver_library(name))
