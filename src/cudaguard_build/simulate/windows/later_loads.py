"""The CUDA DLLs that no import table shows: those that are delay-loaded, and the parts of cuDNN."""

from collections.abc import Iterator, Sequence

from ... import catalog
from ...formats.elf.binary import Binary
from ...machine.trace import Resolution
from ...platforms.windows.loader import DllProcess
from ..outcome import Outcome


def later_loads(process: DllProcess, outcomes: Sequence[Outcome]) -> Iterator[Resolution]:
    """Open them as their first call would. The driver has checks of its own."""
    loads = [each.resolution for each in outcomes if each.is_acceptable and not each.optional]
    wanted: dict[str, tuple[str, Binary]] = {}
    for load in loads:
        delayed = [(name, x) for x in load.binaries() for name in x.delayed]
        # Only of a DLL that something needs: a package may open each that it brings, and call none.
        parts = [(name, x.found) for x in load.searches if x.found for name in catalog.opened_by_dll(x.name)]
        for name, caller in *delayed, *parts:
            if catalog.is_cuda_library(name) and not catalog.is_driver_library(name):
                wanted.setdefault(name.lower(), (name, caller))
    for name, caller in wanted.values():
        resolution = process.dlopen_name(name, caller)
        if not (resolution.works and resolution.searches[0].earlier):
            yield resolution
