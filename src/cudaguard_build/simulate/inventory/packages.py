"""The packages of a Python environment that involve CUDA."""

import re
from collections.abc import Iterator

from ...coverage import Item, Weight
from ...formats.cuda import involves_cuda
from ...formats.elf.binary import Binary
from ...formats.opened_by_name import named_cuda_libraries
from ...python_env.distributions import Package
from ..hooks import hook_for
from ..imports import Imports
from ..result import Simulation

_NAMED_AFTER_CUDA = re.compile(r"(^|-)(cuda\d*x?|cu\d\d|nvidia|nvmath|pynvml)(-|$)")
_ONLY_BRING_OTHERS = re.compile(r"cuda-(toolkit|python|pathfinder)|jax-cuda\d+-pjrt|onnxruntime")


def packages(simulation: Simulation) -> Iterator[Item]:
    imports = simulation.imports
    if not imports or simulation.named.roots or simulation.named.wheels:
        return  # the environment only opens those
    yield Item("load", "environment", imports.python.python, None)
    checked = {run.package for run in imports.runs}
    triton = hook_for(simulation.machine, "triton")  # it has its own step in the simulator
    for name in dict.fromkeys([*imports.packages, *imports.cuda_libraries, *filter(None, checked)]):
        hook, package = hook_for(simulation.machine, name), imports.packages.get(name)
        is_checked = name in checked or (hook is triton and simulation.triton)
        if not is_checked and (other := imports.used_instead_of(name)):
            reason = f"{other} is the build that matches torch's CUDA version"
            yield Item("run", "package", name, reason, Weight.MINOR)
        elif _uses_cuda(imports, name) or hook is triton or (hook.simulate and not is_checked):
            yield Item("load", "package", name, _why_skipped(imports, name)).checked_if(is_checked)
        elif not is_checked and not hook.blind_spot and _may_open_cuda(simulation, package):
            reason = "it may load CUDA libraries by name on first use"
            yield Item("run", "package", name, reason, Weight.MINOR)
        if not hook.blind_spot and any(name == each[0] for each in simulation.kernel_builds):
            yield Item("run", "package", name, "its own kernels were not compiled", Weight.MINOR)
        if spot := hook.blind_spot:
            yield Item(spot.stage, "package", name, spot.reason, spot.weight)


def _uses_cuda(imports: Imports, name: str) -> bool:
    """Return whether a package can load CUDA, unlike its CPU build."""
    libraries = imports.cuda_libraries.get(name, ())
    if any(imports.built_for("torch") or not x.needs_torch or involves_cuda(x.binary) for x in libraries):
        return True
    runs = [run for run in imports.runs if run.package == name]
    binaries = (binary for run in runs for each in run.outcomes for binary in each.resolution.binaries())
    has_first_use = any(run.statement and not run.action.startswith("import ") for run in runs)
    return has_first_use or any(run.kernel_build for run in runs) or any(map(involves_cuda, binaries))


def _why_skipped(imports: Imports, name: str) -> str:
    needs_torch = any(each.needs_torch for each in imports.cuda_libraries.get(name, ()))
    may_need_torch = imports.torch and hook_for(imports.machine, name).simulate
    if not imports.imports_torch and (needs_torch or may_need_torch):
        return "it needs torch, which fails to import"
    if name in imports.lacking:
        return f"its libraries need {imports.lacking[name]}, which is missing and is not part of CUDA"
    return "the code that loads its CUDA libraries was not found or not reached"


def _may_open_cuda(simulation: Simulation, package: Package | None) -> bool:
    """Return whether a package that links no CUDA library shows signs of using one all the same."""
    if not package or _ONLY_BRING_OTHERS.fullmatch(package.name):
        return False
    if _NAMED_AFTER_CUDA.search(package.name):
        return "nvidia" not in package.top_level  # NVIDIA's libraries are checked through their users
    # Searching every library of an environment would take too long, so only those of a likely package are.
    if not (package.libraries and "CUDA" in package.read("METADATA")):
        return False
    files = (simulation.disk.read(f"{package.site}/{each}") for each in package.libraries)
    return any(any(named_cuda_libraries(each)) for each in files if isinstance(each, Binary))
