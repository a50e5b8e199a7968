"""cuDNN's parts, which its small front library opens by name when they are first called."""

import os
import re
from collections.abc import Iterator

from ..formats.elf.binary import Binary
from ..machine.versions import numbers
from .interpreter import Interpreter
from .outcome import Effect

_FRONT = re.compile(r"libcudnn(-[0-9a-f]{8})?\.so\.(\d[\d.]*)")  # auditwheel adds a hash to a bundled copy
_PARTS = {8: ("ops_infer", "cnn_infer"), 9: ("graph", "ops", "cnn")}  # those that a convolution takes


def open_cudnn_parts(run: Interpreter) -> Iterator[Interpreter]:
    """Yield the first use of the cuDNN that a run has loaded, unless it finds all its parts beside it."""
    loads = (each for each in run.outcomes if each.is_acceptable and not each.optional)
    searches = (search for each in loads for search in each.resolution.searches if not search.earlier)
    for front in dict.fromkeys(each.found for each in searches if _FRONT.fullmatch(each.name)):
        if not front or front.planned or not (match := _FRONT.fullmatch(front.soname or front.title)):
            continue
        major = numbers(match[2])[0]
        names = [f"libcudnn_{part}.so.{major}" for part in _PARTS.get(major, ())]
        if all(_is_beside(run, front, name) for name in names):
            continue
        # It takes no GPU to make a descriptor, and the call opens the parts.
        call = f"ctypes.CDLL({front.path!r}).cudnnCreateTensorDescriptor(ctypes.byref(ctypes.c_void_p()))"
        later = run.then(f"cuDNN in {run.package}", run.package, f"import ctypes; assert not {call}")
        for name in names:
            later.on_first_use(later.open_by_name(name, front), Effect.PARTLY)
        yield later


def _is_beside(run: Interpreter, front: Binary, name: str) -> bool:
    part, real_path = run.process.find(name, front).found, run.files.disk.real_path
    return bool(part and os.path.dirname(real_path(part.path)) == os.path.dirname(real_path(front.path)))
