"""Lists what an input brings into sight, and works out from the simulation's results which was checked."""

import dataclasses
from collections.abc import Callable, Iterable

from ...coverage import Item
from ..result import Simulation
from . import builds, files, hardware, packages

Lister = Callable[[Simulation], Iterable[Item]]

# Every field of CheckInput has to be here, or no report can be made. None marks one that brings nothing
# to check, and only says how the others are checked.
LISTERS: dict[str, Lister | None] = {
    "nvcc_config": builds.compiles,
    "targets": builds.links_and_loads,
    "dll_targets": builds.dll_loads,
    "roots": files.roots,
    "below_roots": files.below_roots,
    "directories": files.damaged,
    "wheel_files": files.wheels,
    "python": packages.packages,
    "skipped": lambda simulation: simulation.input.skipped,
    **dict.fromkeys(["machine", "compiler", "toolkits", "build_dir", "source_dir", "is_whole_machine"]),
    **dict.fromkeys(["doubt", "knows_installs", "bundled", "wheel", "changes", "code"]),
    **dict.fromkeys(["other_commands", "may_get_files", "origins"]),
}


def take_inventory(simulation: Simulation) -> list[Item]:
    """Return every item, checked or skipped."""
    items: list[Item] = []
    for field in dataclasses.fields(simulation.input):
        if (lister := LISTERS[field.name]) and getattr(simulation.input, field.name):
            items += lister(simulation)
    # A step that has given up knows the reason better than a lister, which only misses a result.
    given_up = {(item.stage, item.name) for item in simulation.skipped if not item.code}
    items = [
        item
        for item in items
        if (item.stage, item.name) not in given_up and (item.is_checked or (item.stage, "") not in given_up)
    ]
    items += simulation.skipped
    return list(
        dict.fromkeys([*items, *hardware.driver(simulation, items), *hardware.gpus(simulation, items)])
    )
