"""The compiles, links and loads of a build."""

from collections.abc import Iterator

from ...coverage import Item, Weight
from ..result import Simulation
from .loads import Loaded

_NEED_NVCC = ("host-compiler", "parts-mismatch")


def compiles(simulation: Simulation) -> Iterator[Item]:
    if not (probe := simulation.nvcc_probe):
        return
    config = probe.nvcc_config
    reason = "no working nvcc was found"
    if config.is_clang:
        reason = "the CUDA sources are compiled with clang, for which only architectures are checked"
        yield from (Item("compile", "build", "", reason, Weight.MINOR, code) for code in _NEED_NVCC)
    is_asked = probe.toolkit or (config.is_clang and config.architectures)
    for name in config.targets:
        yield Item("compile", "target", name, reason).checked_if(is_asked)
    if not config.targets and (probe.toolkit or config.is_clang):
        yield Item("compile", "build", "", reason).checked_if(is_asked)
    for name in config.untried_host_compilers:
        reason = "only one host compiler per build is tested"
        yield Item("compile", "build", f"the sources for {name}", reason)
    if config.torch:
        is_tried = config.torch.compiler and probe.toolkit
        yield Item("link", "build", "", "the toolkit or the C++ compiler was not found").checked_if(is_tried)


def links_and_loads(simulation: Simulation) -> Iterator[Item]:
    if not simulation.planned:
        return
    with_cuda = [planned for planned in simulation.planned.values() if planned.has_cuda]
    outcomes, in_wheel = simulation.outcomes, bool(simulation.build.wheel)
    linked = {outcome.resolution.root.target for outcome in outcomes if outcome.stage == "link"}
    # Nobody runs the build directory of a wheel, so there the load is that of what is installed.
    loaded = Loaded(each for each in outcomes if each.stage == ("install" if in_wheel else "load"))
    installed = {x.target for each in outcomes if each.stage == "install" for x in each.resolution.binaries()}
    for planned in with_cuda:
        target = planned.target
        for name in target.name, *target.alike:
            yield Item("link", "target", name).checked_if(target.name in linked)
            if target.install or not in_wheel:
                yield loaded.item(Item("load", "target", name), planned.binary)
            if target.install:
                item = Item("install", "target", name, weight=Weight.MINOR)
                yield item.checked_if(target.name in installed)
    # Where no target is installed, or none is linked with CUDA, that is the stage's whole answer.
    if not with_cuda:
        yield Item("link", "build", "", None)
    if not any(each.target.install or not in_wheel for each in with_cuda):
        yield Item("load", "build", "", None)
    if not any(each.target.install for each in with_cuda):
        yield Item("install", "build", "", None)


def dll_loads(simulation: Simulation) -> Iterator[Item]:
    if not simulation.build.dll_targets:
        return
    loaded = {each.target for outcome in simulation.outcomes for each in outcome.resolution.binaries()}
    yield Item("link", "build", "", "the linker is not simulated on Windows", Weight.MINOR)
    for target in simulation.build.dll_targets:
        yield Item("load", "target", target.name).checked_if(target.name in loaded)
