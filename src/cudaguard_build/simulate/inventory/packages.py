"""The packages of a Python environment that involve CUDA."""

import re
from collections.abc import Iterator

from ...coverage import Item, Weight
from ...elf.binary import Binary
from ...elf.opened_by_name import named_cuda_library
from ...python_env.distributions import Package
from ..hooks import hook_for
from ..result import Simulation
from .loads import Loaded

_NAMED_AFTER_CUDA = re.compile(r"(^|-)(cuda\d*x?|cu\d\d|nvidia|nvmath|pynvml)(-|$)")
_ONLY_BRING_OTHERS = ("cuda-toolkit", "cuda-python", "cuda-pathfinder")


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
        elif name not in by_package and _may_open_cuda(simulation, imports.packages[name]):
            yield Item(
                "run", "package", name, "it may open CUDA's libraries by name on first use", Weight.MINOR
            )
    for items in by_package.values():
        yield next((item for item in items if not item.is_judged), items[0])


def _may_open_cuda(simulation: Simulation, package: Package) -> bool:
    """Return whether a package that links no CUDA library shows signs of using one all the same."""
    if package.name in _ONLY_BRING_OTHERS:
        return False
    if _NAMED_AFTER_CUDA.search(package.name):
        return "nvidia" not in package.top_level  # NVIDIA's libraries are judged through their users
    # Searching every library of an environment would take too long, so only those of a likely package are.
    if not (package.libraries and "CUDA" in package.read("METADATA")):
        return False
    files = (simulation.disk.read(f"{package.site}/{each}") for each in package.libraries)
    return any(named_cuda_library(each) for each in files if isinstance(each, Binary))
