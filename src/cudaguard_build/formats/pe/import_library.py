"""Finds which DLL a library on a link line stands for."""

import os
import re

from ...local_files import read_bytes

_ARCHIVE, _SIZE_OF_INDEX, _INDEX = b"!<arch>\n", slice(56, 66), 68
_DLL = re.compile(rb"[\w.+-]{1,200}\.dll", re.IGNORECASE)


def dll_behind(library: str) -> str | None:
    """Return the DLL that linking a file makes a program import, or None for a static library.

    The name is not enough: cudart.lib is an import library in CUDA 12, and a static one in 13.
    """
    if library.lower().endswith(".dll"):
        return os.path.basename(library)
    data = read_bytes(library, 4 << 20)
    if not data.startswith(_ARCHIVE) or not data[_SIZE_OF_INDEX].strip().isdigit():
        return None
    end = _INDEX + int(data[_SIZE_OF_INDEX])
    name = _DLL.search(data, end) if b"__imp_" in data[_INDEX:end] else None
    return name[0].decode() if name else None
