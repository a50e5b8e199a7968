"""Recognizes a program or library that is truncated or corrupt, as opposed to one not meant to be loaded."""

import re

from .. import catalog
from ..filesystem import FileSystem
from .elf.binary import BadFile
from .elf.read import machine_in_header
from .sections import section

_LOADABLE_NAME = re.compile(r"[^.]+|.+\.so(\.\d+)*")
_NAMES_CUDA = re.compile(rb"libcu(da|blas|dnn)|cu(dart|blas|dnn)64_|__cudaRegister|\.nv_fatb")
_HEADER_BYTES = 64
_SEARCHED_BYTES = 16 << 20  # the names that a file imports are near its start


def is_damaged_elf(fs: FileSystem, file: BadFile, name: str, arch: str) -> bool:
    """Return whether an unusable file, called `name`, was a program or library for an architecture."""
    if not _LOADABLE_NAME.fullmatch(name):
        return False
    if file.is_empty:  # container runtimes leave empty placeholders for the driver
        return _is_named_after_cuda(name) and not catalog.is_driver_library(name)
    header = fs.read_bytes(file.path, _HEADER_BYTES)
    is_cut = file.kind == "corrupt" or len(header) < _HEADER_BYTES
    if not is_cut or machine_in_header(header) != arch:
        return False
    # Separate debug information keeps the program headers of the code that it leaves out.
    return not any(section(fs.locate(file.path), each) for each in (b".debug_info", b".symtab"))


def shows_cuda(fs: FileSystem, file: BadFile, name: str) -> bool:
    """Return whether the name of a damaged file, or what is left of it, points to CUDA."""
    return _is_named_after_cuda(name) or bool(_NAMES_CUDA.search(fs.read_bytes(file.path, _SEARCHED_BYTES)))


def _is_named_after_cuda(name: str) -> bool:
    return catalog.is_cuda_library(name) or "cuda" in name.lower()
