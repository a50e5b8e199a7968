"""Recognises a program or library that is truncated or corrupt, unlike one that is not meant to load."""

import os
import re

from .. import catalog
from ..machine.machine import read_bytes
from ..native import IS_WINDOWS
from .elf.binary import BadFile
from .elf.read import machine_in_header
from .sections import section

_LOADABLE_NAME = re.compile(r"(?i).+\.(dll|exe|pyd)" if IS_WINDOWS else r"[^.]+|.+\.so(\.\d+)*")
_NAMES_CUDA = re.compile(rb"libcu(da|blas|dnn)|cu(dart|blas|dnn)64_|__cudaRegister|\.nv_fatb")
_HEADER_BYTES = 64
_SEARCHED_BYTES = 16 << 20  # the names that a file imports are near its start


def is_damaged(file: BadFile, name: str) -> bool:
    """Return whether an unusable file, called `name`, was a program or library for this machine."""
    if file.loader != "fail" or not _LOADABLE_NAME.fullmatch(name):
        return False
    if IS_WINDOWS:
        return True
    if file.is_empty:  # a placeholder, as container runtimes leave for the driver, unless its name tells
        return _is_named_after_cuda(name) and not catalog.is_driver_library(name)
    header = read_bytes(file.path, _HEADER_BYTES)
    is_native = machine_in_header(header) == os.uname().machine
    # Separate debug information keeps the program headers of the code that it leaves out.
    is_debug_file = any(section(file.path, each) for each in (b".debug_info", b".symtab"))
    is_cut = file.kind == "corrupt" or len(header) < _HEADER_BYTES
    return is_cut and is_native and not is_debug_file


def shows_cuda(file: BadFile, name: str) -> bool:
    """Return whether the name of a damaged file, or what is left of it, points to CUDA."""
    return _is_named_after_cuda(name) or bool(_NAMES_CUDA.search(read_bytes(file.path, _SEARCHED_BYTES)))


def _is_named_after_cuda(name: str) -> bool:
    return catalog.is_cuda_library(name) or "cuda" in name.lower()
