"""Check that the driver can compile the PTX that a build or file relies on."""

from collections.abc import Iterator
from dataclasses import replace

from .. import catalog
from ..architectures import GpuArch
from ..edits import SetArchitectures
from ..formats.device_code import release_of_ptx
from ..machine.gpus import is_order_guessed
from ..machine.versions import Version, dotted, numbers
from ..report import Finding
from ..simulate.gpu_code import GpuCode, gpu_code
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed

CODE = "driver-ptx"
EXPLANATION = """\
A build or file relies on PTX that is too new for the driver.

A driver runs machine code from any toolkit of its major version, but only compiles PTX from its own release
or older (error 222). This matters only when no machine code matches the GPU. Releases newer than cudaguard's
tables need at least the last listed driver branch.

This is a warning if another local GPU has machine code. Jetson is not checked.

For a build, the fix adds the missing machine code.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    driver = simulation.driver
    is_tegra = driver and driver.is_tegra and not simulation.settings.target_driver
    version = None if is_tegra else simulation.driver_version()
    if version:
        yield from _check_build(simulation, version)
        yield from _check_built_code(simulation, version)


def _check_build(simulation: Simulation, version: str) -> Iterator[Problem]:
    probe = simulation.nvcc_probe
    toolkit = probe.toolkit if probe and probe.nvcc_config.architectures else None
    if not (probe and toolkit and toolkit.version and _is_too_new(simulation, toolkit.version, version)):
        return
    architectures = tuple(dict.fromkeys(arch for arch, _ in probe.nvcc_config.architectures))
    fitting = {gpu: [arch for arch in architectures if arch.runs_on(gpu)] for gpu in simulation.gpus() or ()}
    on_ptx = [gpu for gpu, found in fitting.items() if found and all(arch.is_ptx for arch in found)]
    if on_ptx or (not fitting and all(arch.is_ptx for arch in architectures)):
        wanted = on_ptx or [arch.number for arch in architectures]
        found = _finding(simulation, "kernels", toolkit.version, version, on_ptx)
        yield Problem(found, ((SetArchitectures((*architectures, *map(GpuArch, wanted))),),))


def _check_built_code(simulation: Simulation, version: str) -> Iterator[Problem]:
    if simulation.imports and not simulation.named.roots and not simulation.gpus():
        return  # no package contains only PTX
    for code in gpu_code(simulation):
        gpus = simulation.gpus() or ([] if code.is_package else _gpu_for_ptx_only(code))
        entries = {gpu: entry for gpu in gpus if (entry := code.entry_for(gpu)) and entry.arch.is_ptx}
        release = max(map(release_of_ptx, entries.values()), default=None)
        own = simulation.driver_version(code.name) or version
        if release and _is_too_new(simulation, release, own):
            found = _finding(simulation, f"the kernels of {code.name}", release, own, list(entries))
            way = f"use a build with machine code for architecture {listed(list(map(str, entries)))}"
            packages = (code.name,) if code.is_package else ()
            found = replace(
                found, alternatives=(*found.alternatives, way), targets=(code.name,), packages=packages
            )
            # A package may get by without the kernels that lack machine code.
            yield Problem(replace(found, severity="warning") if code.is_package else found)


def _gpu_for_ptx_only(code: GpuCode) -> list[int]:
    """Return one representative GPU if the code is all PTX, so that every GPU depends on it."""
    architectures = code.architectures
    return [each.number for each in architectures[-1:]] if all(x.is_ptx for x in architectures) else []


def _is_too_new(simulation: Simulation, release: Version, driver: str) -> bool:
    """Return whether a driver runs a release's machine code but cannot compile its PTX."""
    runs = simulation.machine.platform.driver_runs(driver, release[0])
    return runs and numbers(driver)[0] < catalog.driver_for_ptx(release)


def _finding(simulation: Simulation, what: str, release: Version, driver: str, on_ptx: list[int]) -> Finding:
    # On a machine with several GPUs, the program may well use another.
    may_use_another = len(on_ptx) < len(simulation.gpus() or ()) or is_order_guessed(simulation.machine)
    is_certain = simulation.settings.target_arch or not may_use_another
    branch, where = catalog.driver_for_ptx(release), f" on architecture {on_ptx[0]}" if on_ptx else ""
    is_known = release in catalog.DRIVER_BRANCH
    needed = f"driver {branch}" if is_known else f"at least driver {branch}"
    cause = f"PTX from CUDA {dotted(release)} needs {needed}, not {driver}"
    wanted = f"driver {branch} or later" if is_known else f"a driver that supports CUDA {dotted(release)}"
    return Finding(
        code=CODE,
        severity="error" if is_certain else "warning",
        stage="run",
        message=f"{what} will fail{where}: {cause}",
        symptom="the provided PTX was compiled with an unsupported toolchain (error 222)",
        alternatives=(f"install {wanted}",),
    )
