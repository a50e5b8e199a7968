"""Signs that a binary opens a CUDA library with dlopen, which its dynamic section does not show."""

import os
import re

from .. import catalog
from .binary import Binary
from .contents import open_contents
from .device_code import has_device_code

_MOST_BYTES = 256 << 20
_NAME = re.compile(rb"lib[\w-]+\.so[.\d]*")


def named_cuda_library(binary: Binary) -> str | None:
    """Return a CUDA library that its strings name, and that it does not need outright."""
    try:
        contents = open_contents(binary.path)
    except (OSError, ValueError):
        return None
    known = set(map(catalog.stem, (binary.soname or binary.title, *binary.needed)))
    if has_device_code(binary):
        known.add("cuda")  # a static cudart opens the driver, which is judged
    place = 0
    while (place := contents.find(b"libcu", place + 1, _MOST_BYTES)) >= 0:
        match = _NAME.match(contents[place : place + 64])
        name = os.fsdecode(match[0]) if match else ""
        if catalog.is_cuda_library(name) and catalog.stem(name) not in known:
            return name
    return None
