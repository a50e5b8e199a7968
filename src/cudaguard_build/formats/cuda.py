"""Tells whether a binary involves CUDA."""

import re

from .. import catalog
from .device_code import has_device_code
from .elf.binary import Binary

_OF_TORCH = re.compile(r"(lib)?(c10|torch)(_(cpu|cuda|python|hip|xpu|nvshmem)\w*)?\.(so[.\d]*|dll)")


def involves_cuda(binary: Binary) -> bool:
    """Return whether it is or needs a CUDA library, or has GPU code, as one with a static cudart does."""
    names = (binary.soname or binary.title, *binary.needed, *binary.delayed)
    return any(map(catalog.is_cuda_library, names)) or has_device_code(binary)


def needs_torch(binary: Binary) -> bool:
    return any(map(is_torch_library, binary.needed))


def is_torch_library(name: str) -> bool:
    """Return whether a library is torch's own, unlike libtorchaudio.so."""
    return bool(_OF_TORCH.fullmatch(name))
