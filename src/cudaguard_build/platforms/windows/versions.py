"""The versions of CUDA's DLLs, from their version resources."""

import os
import re

from ... import catalog
from ...formats.pe.read import file_version
from ...machine.machine import Machine
from ...machine.versions import Version

_ENCODED = (6, 14, 11)  # how the toolkit's DLLs start; the last number holds the real version


def dll_version(machine: Machine, path: str) -> Version | None:
    """Return the component's own version, or None if it is missing or ambiguous."""
    stated = file_version(machine.fs.locate(path)) if machine.fs.status(path) else ()
    if not stated:  # as for some parts of cuDNN, whose front DLL is installed with them
        directory, name = os.path.split(path)
        part = re.fullmatch(r"(?i)cudnn_\w+64_(\d+)\.dll", name)
        return dll_version(machine, os.path.join(directory, f"cudnn64_{part[1]}.dll")) if part else None
    if catalog.is_driver_library(path):  # 32.0.15.6094 is 560.94
        return divmod(stated[2] % 10 * 10_000 + stated[3], 100) if stated[2] > 11 else None
    if stated[:3] != _ENCODED:
        return stated[:3]
    if catalog.stem(path) == "cudart":  # 12090 is 12.9
        return stated[3] // 1000, stated[3] % 1000 // 10
    # cuBLAS 12.1.3 has 1213. A longer number is ambiguous: any of its parts may have two digits.
    return (stated[3] // 100, stated[3] // 10 % 10, stated[3] % 10) if 1000 <= stated[3] < 10_000 else None
