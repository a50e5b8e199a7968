"""The packages of a Python environment that involve CUDA."""

from collections.abc import Iterator

from ...coverage import Item
from ..hooks import hook_for
from ..result import Simulation
from .loads import Loaded


def packages(simulation: Simulation) -> Iterator[Item]:
    imports = simulation.imports
    assert imports
    if simulation.input.roots or simulation.input.wheel_files:
        return  # the environment only opens those
    yield Item("load", "environment", imports.python.python, None)
    loaded = Loaded(simulation.outcomes)
    by_package: dict[str, list[Item]] = {}
    for name, library in imports.cuda_files:
        item = Item("load", "package", name, f"no import that the guard follows opens its {library.title}")
        by_package.setdefault(name, []).append(loaded.item(item, library))
    # These two have steps of their own in the simulator.
    results = {hook_for("torch"): imports.torch, hook_for("triton"): simulation.triton}
    for name in imports.packages:
        hook = hook_for(name)
        if hook.simulate or hook in results:
            item = Item("load", "package", name, "its code for loading CUDA was not found, or not reached")
            by_package.setdefault(name, []).append(
                item.judged_if(hook in imports.simulated or results.get(hook))
            )
        if spot := hook.blind_spot:
            yield Item(spot.stage, "package", name, spot.reason, spot.weight)
    for items in by_package.values():
        yield next((item for item in items if not item.is_judged), items[0])
