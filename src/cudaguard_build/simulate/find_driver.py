"""Finds the libcuda that each program or package will get."""

from collections.abc import Iterator, Mapping

from .. import catalog
from ..formats.elf.binary import Binary
from ..machine.driver import NAME, Driver
from ..machine.files import Files
from ..machine.trace import Resolution, Search
from ..machine.versions import numbers
from ..platforms.linux.loader import Chain
from .load import Loads
from .result import Simulation


def find_drivers(simulation: Simulation, loads: Loads) -> dict[str, Driver]:
    """Return, by its user's name, the driver that a load needs outright, or that its cudart opens."""
    machine, python = simulation.input.machine, simulation.input.python
    loader_for = loads.loaders(machine, Files(simulation.disk))
    interpreter = simulation.disk.read(python.program) if python else None
    searches: dict[str, Search] = {}
    for outcome in (each for each in simulation.outcomes if each.stage != "link" and not each.optional):
        resolution, root = outcome.resolution, outcome.resolution.root
        search = resolution.search_for(NAME)
        if not search and (chain := next(_openers(simulation, resolution), None)):
            program = root if root.is_program or not isinstance(interpreter, Binary) else interpreter
            search = loader_for(program).search(NAME, chain, program)
        if search:
            searches.setdefault(outcome.package or root.title, search)
    by_file: dict[object, Driver] = {}  # many users share one, which then is examined once
    return {
        user: by_file.setdefault(search.steps[-1][:2], Driver(machine, simulation.disk, search))
        for user, search in searches.items()
    }


def _openers(simulation: Simulation, resolution: Resolution) -> Iterator[Chain]:
    """Yield the way to each cudart, the shared one first. The RPATHs along it count for its dlopen."""
    chains = [(resolution.root,), *((*x.chain, x.found) for x in resolution.searches if x.found)]
    yield from (chain for chain in chains if catalog.stem(chain[-1].title) == "cudart")
    for chain in chains:
        planned = simulation.planned.get(chain[-1].target or "")
        has_cudart = simulation.release_of(chain[-1]) or simulation.disk.add_on_major(chain[-1])
        if planned.has_cuda if planned else has_cudart:
            yield chain


def worst(drivers: Mapping[str, Driver]) -> Driver | None:
    """Return the driver with the most to be said against it."""
    return min(
        drivers.values(),
        key=lambda each: (not each.flaw, bool(each.library), numbers(each.version or "")),
        default=None,
    )
