"""Tells whether a binary involves CUDA."""

from .. import catalog
from .binary import Binary
from .device_code import has_device_code


def involves_cuda(binary: Binary) -> bool:
    """Return whether it is or needs a CUDA library, or has GPU code, as one with a static cudart does."""
    names = (binary.soname or binary.title, *binary.needed)
    return any(map(catalog.is_cuda_library, names)) or has_device_code(binary)


def needs_torch(binary: Binary) -> bool:
    return any(name.startswith(("libc10", "libtorch")) for name in binary.needed)
