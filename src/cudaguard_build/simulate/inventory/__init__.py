"""Lists everything that an input contains, and works out from the simulation which of it was checked."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from ...coverage import Item
from ..result import Simulation
from . import builds, files, hardware, packages

Lister = Callable[[Simulation], Iterable[Item]]

# Every field of CheckInput has to be here, or no report can be made. One without a lister brings nothing
# to check, and only says how the others are checked.
LISTERS: dict[str, Sequence[Lister]] = {
    "nvcc_config": [builds.compiles],
    "build": [builds.links_and_loads, builds.dll_loads],
    "named": [files.roots, files.below_roots, files.damaged, files.wheels],
    "python": [packages.packages],
    "container_host": [hardware.container_engines],
    "container": [files.not_executable, hardware.image_requirements],
    "skipped": [lambda simulation: simulation.input.skipped],
    **dict.fromkeys(["machine", "toolkits", "doubt", "is_whole_machine"], ()),
}


def take_inventory(simulation: Simulation) -> list[Item]:
    """Return every item, checked or skipped."""
    items: list[Item] = []
    for field in dataclasses.fields(simulation.input):
        items += (item for lister in LISTERS[field.name] for item in lister(simulation))
    # A step that has given up knows the reason better than a lister, which only misses a result.
    given_up = {(item.stage, item.name) for item in simulation.skipped if not item.code}
    items = [
        item
        for item in items
        if (item.stage, item.name) not in given_up and (item.is_checked or (item.stage, "") not in given_up)
    ]
    items += simulation.skipped
    hardware_items = [*hardware.driver(simulation, items), *hardware.gpus(simulation, items)]
    return list(dict.fromkeys([*items, *hardware_items]))
