"""The CUDA release that a binary was built for, even if cudart is linked statically."""

import os
import re

from .. import catalog
from ..filesystem import FileSystem
from .device_code import compiler_release
from .elf import read as elf
from .elf.binary import Binary
from .opened_by_name import constant_strings
from .pe.file import PeFile

# cudart keeps the names of its functions for profilers, and they survive `strip`. The newest major is first.
_ONLY_IN = {
    13: b"cudaMemDiscardBatchAsync_ptsz\0",
    12: b"cudaGetDeviceProperties_v2\0",
    11: b"cudaMallocAsync_ptsz\0",
}
_IN_EVERY_CUDART = b"cudaErrorCudartUnloading\0"
_ALWAYS_CALLS = {b"dlopen\0", b"shm_open\0"}
# cuDNN's front library has no CUDA code. These parts do, and have little read-only data to search.
_CUDNN_FRONT = re.compile(r"libcudnn\.so\.(\d+)")
_CUDNN_PARTS = ("cnn", "ops_infer")


def static_cudart(binary: Binary) -> int | None:
    """Return the major of the cudart that is linked into a binary: 0 for an older one, None for none."""
    if "cudart" in map(catalog.stem, (binary.title, *binary.needed)):
        return None
    if not (isinstance(binary, PeFile) or _has_cudart_imports(binary)):
        return None
    signs = (_IN_EVERY_CUDART, *_ONLY_IN.values())
    found = {sign for piece in constant_strings(binary) for sign in signs if sign in piece}
    major = next((major for major, sign in _ONLY_IN.items() if sign in found), 0)
    return major if _IN_EVERY_CUDART in found else None


def _has_cudart_imports(binary: Binary) -> bool:
    return bool(binary.symbols and {each.raw_name for each in binary.symbols.references} >= _ALWAYS_CALLS)


def cuda_release(binary: Binary) -> tuple[int, ...]:
    """Return the release, or only the major, or nothing. One of CUDA's own libraries has none."""
    if binary.planned or catalog.is_cuda_library(binary.title):
        return ()
    compiled = compiler_release(binary.file)
    major = _named_major(binary) or (None if compiled else static_cudart(binary))
    return compiled if not major or compiled[:1] >= (major,) else (major,)


def add_on_major(fs: FileSystem, binary: Binary) -> int | None:
    """Return the CUDA major of NCCL or cuDNN, whose SONAME is the same for every major.

    It is that of the cudart which the library contains or needs. Returns None for any other file.
    """
    name = binary.soname or binary.title
    if binary.planned or catalog.stem(name) not in catalog.SOUGHT_ADD_ONS:
        return None
    if front := _CUDNN_FRONT.fullmatch(name):
        directory = os.path.dirname(fs.resolve(binary.path))
        parts = (elf.read_binary(fs, f"{directory}/libcudnn_{part}.so.{front[1]}") for part in _CUDNN_PARTS)
        binary = next((each for each in parts if isinstance(each, Binary)), binary)
    return static_cudart(binary) or _named_major(binary)


def _named_major(binary: Binary) -> int | None:
    return max((min(majors) for name in binary.needed if (majors := catalog.majors(name))), default=None)
