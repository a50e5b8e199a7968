"""The driver and the GPUs that the result has to run on: this machine's, or those that a setting names."""

from collections.abc import Iterator, Sequence

from ... import catalog
from ...architectures import GpuArch
from ...coverage import Item, Weight
from ...formats.cuda import involves_cuda
from ...formats.device_code import has_device_code, release_of_ptx
from ...images.requirements import requirements
from ...machine.versions import dotted
from ..gpu_code import gpu_code
from ..result import Simulation


def driver(simulation: Simulation, others: Sequence[Item]) -> Iterator[Item]:
    """Yield the item for the driver, if there is one to check. `others` are the rest of the inventory."""
    if simulation.settings.target_driver:
        reason = _unknown_major(simulation, others)
        if not reason and not any(simulation.majors()):
            reason = "none of the checked files specifies a CUDA major version"
        yield Item("run", "setting", "target-driver", reason)
    elif simulation.input.container:
        if simulation.uses_cuda():
            yield Item("run", "driver", "the host's driver", "no --target-driver was given", Weight.MINOR)
    elif simulation.driver and simulation.driver.version:
        yield Item("run", "driver", "the driver", _unknown_major(simulation, others), Weight.MINOR)
        if simulation.driver.is_tegra:
            reason = "Jetson drivers have their own version numbers, so PTX support is not checked"
            yield Item("run", "driver", "", reason, Weight.MINOR, "driver-ptx")
    elif simulation.driver and simulation.driver.library:
        reason = "the driver version could not be determined from its files"
        yield Item("run", "driver", "the driver", reason, Weight.MINOR, "driver-too-old")


def _unknown_major(simulation: Simulation, others: Sequence[Item]) -> str | None:
    """Return why some CUDA code cannot be compared with a driver's version."""
    majors = dict(simulation.majors())
    if newer := set(majors.values()) - simulation.machine.platform.lowest_driver.keys():
        return f"the minimum driver version for CUDA {max(newer)} is unknown"
    nvcc, is_built = simulation.build.compiler, simulation.planned or simulation.build.dll_targets
    files = (x for each in simulation.outcomes if not each.package for x in each.resolution.binaries())
    releases = [*map(simulation.release_of, files), (nvcc and is_built and nvcc.version) or ()]
    if simulation.named.roots:  # a file with nothing but PTX states its release only there
        entries = (code.entry_for(gpu) for code in gpu_code(simulation) for gpu in simulation.gpus() or ())
        releases += (release_of_ptx(each) for each in entries if each and each.arch.is_ptx)
    if (newest := max(releases)) > max(catalog.DRIVER_BRANCH):
        return f"the minimum driver version for PTX from CUDA {dotted(newest)} is unknown"
    for outcome in (each for each in simulation.outcomes if each.stage == "load"):
        root = outcome.resolution.root
        name = outcome.package or root.title
        is_unknown = not (root.planned or outcome.optional or outcome.is_for_another_torch or name in majors)
        if is_unknown and any(map(has_device_code, outcome.resolution.binaries())):
            return f"the CUDA version of the GPU code in {name} is unknown"
    return _skipped_code(others)


def gpus(simulation: Simulation, others: Sequence[Item]) -> Iterator[Item]:
    """Yield the item for the GPUs, if there are any to check. `others` are the rest of the inventory."""
    if simulation.settings.target_arch:
        yield Item("run", "setting", "target-arch", _unknown_architectures(simulation, others))
    elif _has_a_gpu(simulation) and (_has_built_code(simulation) or simulation.build.directory):
        reason = _unknown_architectures(simulation, others)
        yield Item("run", "gpu", "the GPU", reason, Weight.MINOR)


def container_engines(simulation: Simulation) -> Iterator[Item]:
    """Yield an item for each engine, or for each reason why it is not fully checked."""
    host = simulation.input.container_host
    for engine in host.engines if host else ():
        for reason in engine.gaps or (None,):
            yield Item("run", "environment", engine.name, reason, Weight.MINOR, "container-host")


def image_requirements(simulation: Simulation) -> Iterator[Item]:
    for each in requirements(simulation.machine.env) if simulation.input.container else ():
        item = Item("run", "setting", each.variable, "no --target-driver was given", Weight.MINOR)
        yield item.checked_if(simulation.settings.target_driver)


def _has_a_gpu(simulation: Simulation) -> bool:
    here = simulation.driver if simulation.settings.runtime == "here" else None
    return bool(here and (here.gpus or here.is_wsl))


def _has_built_code(simulation: Simulation) -> bool:
    built = (each.resolution for each in simulation.outcomes if not each.resolution.root.planned)
    return any(involves_cuda(binary) for each in built for binary in each.binaries())


def _unknown_architectures(simulation: Simulation, others: Sequence[Item]) -> str | None:
    """Return why some CUDA code was not compared with the GPUs."""
    config = simulation.input.nvcc_config
    is_built = _has_built_code(simulation) or simulation.named.wheels
    if is_built and not simulation.build.directory:
        if not simulation.gpus():
            return "nvidia-smi does not report the GPU's architecture"
        return _skipped_code(others) if any(gpu_code(simulation)) else "no GPU code was found"
    if (simulation.named.roots or simulation.input.container) and not config:
        return "no GPU code was found"
    if not config or config.native or not config.architectures:
        return "no compile command with explicit architectures was found"
    if not (gpus := simulation.gpus()):
        return "nvidia-smi does not report the GPU's architecture"
    by_owner: dict[str, list[GpuArch]] = {owner: [] for owner in config.targets}
    for arch, owner in config.architectures:
        by_owner.get(owner, []).append(arch)
    for gpu in gpus:
        lacking = [owner for owner, own in by_owner.items() if not any(arch.runs_on(gpu) for arch in own)]
        # Where all lack it, that is a finding.
        if lacking and any(arch.runs_on(gpu) for arch, _ in config.architectures):
            return f"{lacking[0]} has no architecture for {gpu}, but only the build as a whole is checked"
    return _skipped_code(others)


def _skipped_code(others: Sequence[Item]) -> str | None:
    is_partial = any(not item.is_checked and item.weight > Weight.MINOR for item in others)
    return "some CUDA code was skipped, so its compatibility is unknown" if is_partial else None
