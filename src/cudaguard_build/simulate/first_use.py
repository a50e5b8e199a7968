"""What loaded libraries open later by themselves: the parts of cuDNN, and delay-loaded DLLs."""

import os
import re
from collections.abc import Iterator, Sequence

from .. import catalog
from ..formats.elf.binary import Binary
from ..machine.trace import Resolution
from ..machine.versions import numbers
from ..platforms.windows.loader import DllProcess
from .interpreter import Interpreter
from .outcome import Effect, Outcome

_FRONT = re.compile(r"libcudnn(-[0-9a-f]{8})?\.so\.(\d[\d.]*)")  # auditwheel adds a hash to a bundled copy
_PARTS = {8: ("ops_infer", "cnn_infer"), 9: ("graph", "ops", "cnn")}  # those that a convolution needs


def first_use(run: Interpreter) -> Iterator[Interpreter]:
    """Yield the runs of the first calls into what a run has loaded."""
    if not run.dlls:
        yield from _cudnn_parts(run)
    elif (later := run.then(f"part of {run.package or 'the package'}", run.package)).dlls:
        for resolution in later_loads(later.dlls, run.outcomes):
            later.on_first_use(later.outcome(resolution), Effect.PARTLY)
        yield from [later] if later.outcomes else []


def _cudnn_parts(run: Interpreter) -> Iterator[Interpreter]:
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
        # Creating a descriptor needs no GPU, and the call opens the parts.
        call = f"ctypes.CDLL({front.path!r}).cudnnCreateTensorDescriptor(ctypes.byref(ctypes.c_void_p()))"
        later = run.then(f"cuDNN in {run.package}", run.package, f"import ctypes; assert not {call}")
        for name in names:
            later.on_first_use(later.open_by_name(name, front), Effect.PARTLY)
        yield later


def _is_beside(run: Interpreter, front: Binary, name: str) -> bool:
    part, real_path = run.process.find(name, front).found, run.files.disk.real_path
    return bool(part and os.path.dirname(real_path(part.path)) == os.path.dirname(real_path(front.path)))


def later_loads(process: DllProcess, outcomes: Sequence[Outcome]) -> Iterator[Resolution]:
    """Open delay-loaded DLLs and cuDNN's parts as their first call would."""
    loads = [each.resolution for each in outcomes if each.is_acceptable and not each.optional]
    wanted: dict[str, tuple[str, Binary]] = {}
    for load in loads:
        delayed = [(name, x) for x in load.binaries() for name in x.delayed]
        # Only for DLLs that something needs: a package may open every DLL that it ships, and call none.
        parts = [(name, x.found) for x in load.searches if x.found for name in catalog.opened_by_dll(x.name)]
        for name, caller in *delayed, *parts:
            if catalog.is_cuda_library(name) and not catalog.is_driver_library(name):
                wanted.setdefault(name.lower(), (name, caller))
    for name, caller in wanted.values():
        resolution = process.dlopen_name(name, caller)
        if not (resolution.works and resolution.searches[0].earlier):
            yield resolution
