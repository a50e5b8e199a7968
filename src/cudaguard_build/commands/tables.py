"""The rows of the tables that `probe` prints."""

import os
from collections.abc import Iterator

from .. import catalog
from ..elf.binary import Binary
from ..elf.device_code import device_code
from ..inputs.machine import Machine
from ..inputs.wheel import Wheel, major_of
from ..report import LibraryRow, WheelRow
from ..resolve.rules import RuleKind
from ..simulate.result import Simulation
from ..simulate.simulator import Simulator
from ..system.versions import is_stub, version_text


def _binaries(simulation: Simulation, wheel: Wheel) -> list[Binary]:
    return [each for _, source in wheel.files if isinstance(each := simulation.disk.read(source), Binary)]


def wheel_row(simulation: Simulation, wheel: Wheel) -> WheelRow:
    """Return what a wheel needs. An architecture counts as whole only if every compiled source has it."""
    binaries = _binaries(simulation, wheel)
    major = max(
        (min(x) for each in binaries for name in each.needed if (x := catalog.majors(name))), default=None
    )
    containers = [targets for binary in binaries for targets in device_code(binary.path) if targets]
    everywhere = frozenset.intersection(*containers) if containers else frozenset[str]()
    somewhere = frozenset[str]().union(*containers) - everywhere
    whole, partial = (
        tuple(sorted(names, key=lambda name: (len(name), name))) for names in (everywhere, somewhere)
    )
    return WheelRow(wheel.name, major, catalog.LOWEST_DRIVER.get(major or 0), whole, partial)


def wheel_library_rows(simulation: Simulation, wheel: Wheel) -> Iterator[LibraryRow]:
    """Yield each CUDA library that the wheel needs, and where it will come from."""
    users = {
        name: each
        for each in _binaries(simulation, wheel)
        for name in each.needed
        if catalog.is_cuda_library(name)
    }
    own = dict(wheel.files)
    for name, user in users.items():
        search = next(
            filter(None, (outcome.resolution.search_for(name) for outcome in simulation.outcomes)), None
        )
        supplier = wheel.supplier(name, major_of(user))
        found = search.found if search and search.found and search.rule.kind is not RuleKind.ASSUMED else None
        if catalog.is_driver_library(name):
            yield LibraryRow(
                name, found.path if found else None, None, "the driver of the machine that runs it"
            )
        elif search and found:
            path = os.path.normpath(found.path) if found.path.startswith(wheel.site) else found.path
            origin = (
                "the wheel" if path in own else supplier[0] if supplier and found.planned else "this machine"
            )
            version = None if found.planned or path in own else version_text(path)
            yield LibraryRow(name, path, version, f"{origin}, through {search.rule}")
        else:
            yield LibraryRow(name, None, None, supplier and f"{supplier[0]}, if that is loaded first")


def machine_library_rows(machine: Machine, simulator: Simulator) -> Iterator[LibraryRow]:
    """Yield what the loader picks for the toolkit's major, or with no toolkit for any major."""
    compiler = machine.compiler()
    majors = compiler.version[:1] if compiler and compiler.version else (13, 12, 11)
    for stem in "cudart", "cublas", "cuda":
        sonames = [catalog.soname(stem, major) or f"lib{stem}.so.{major}" for major in majors]
        names = ["libcuda.so.1"] if stem == "cuda" else sonames
        searches = [simulator.find(machine.host, name) for name in names]
        for search in searches:
            if found := search.found:
                version = "stub" if is_stub(found) else version_text(found.path)
                yield LibraryRow(search.name, found.path, version, str(search.rule))
        if not any(search.found for search in searches):
            yield LibraryRow(names[0] if len(names) == 1 else f"lib{stem}", None, None, None)
