"""The packages of a Python environment that involve CUDA."""

import re
from collections.abc import Iterator

from ... import catalog
from ...coverage import Item, Weight
from ...formats.cuda import involves_cuda
from ...formats.elf.binary import Binary
from ...formats.opened_by_name import named_cuda_libraries
from ...python_env.distributions import Package
from ...python_env.overwritten import is_gpu_build
from ..hooks import hook_for
from ..imports import Imports
from ..result import Simulation

_NAMED_AFTER_CUDA = re.compile(r"(^|-)(cuda\d*x?|cu\d\d|nvidia|nvmath|pynvml)(-|$)")
_ONLY_BRING_OTHERS = re.compile(r"cuda-(toolkit|python|pathfinder)|jax-cuda\d+-pjrt|onnxruntime")


def packages(simulation: Simulation) -> Iterator[Item]:
    imports = simulation.imports
    if not imports or not simulation.input.covers_all_packages:
        return
    yield Item("load", "environment", imports.python.python, None)
    checked = {run.package for run in imports.runs}
    triton = hook_for(simulation.machine, "triton")  # it has its own step in the simulator
    for name in dict.fromkeys([*imports.packages, *imports.cuda_libraries, *filter(None, checked)]):
        hook, package = hook_for(simulation.machine, name), imports.packages.get(name)
        is_checked = name in checked or (hook is triton and simulation.triton)
        if not is_checked and (other := imports.used_instead_of(name)):
            reason = f"{other} is the build that matches torch's CUDA version"
            yield Item("run", "package", name, reason, Weight.MINOR)
        elif not is_checked and any(each.loser.name == name for each in imports.displaced):
            yield Item("load", "package", name, "its own files are not installed", Weight.MINOR)
        elif _uses_cuda(imports, name) or hook is triton or (hook.simulate and not is_checked):
            yield Item("load", "package", name, _why_skipped(imports, name)).checked_if(is_checked)
            yield from _opened_by_name(simulation, imports, name) if is_checked and not hook.names else ()
        elif not is_checked and not hook.blind_spot and _may_open_cuda(simulation, imports, package):
            reason = "it may load CUDA libraries by name on first use"
            yield Item("run", "package", name, reason, Weight.MINOR)
        if not hook.blind_spot and any(name == each[0] for each in simulation.kernel_builds):
            yield Item("run", "package", name, "its own kernels were not compiled", Weight.MINOR)
        yield from _triton_assembler(simulation, name) if hook is triton else ()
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


def _opened_by_name(simulation: Simulation, imports: Imports, package: str) -> Iterator[Item]:
    """Yield the item for the CUDA libraries that a package names without linking them, if there are any."""
    runs = [run for run in imports.runs if run.package == package]
    loaded = (x for run in runs for each in run.outcomes for x in each.resolution.binaries())
    linked = {catalog.stem(each.soname or each.title) for each in loaded}
    # The driver has its own checks.
    wanted = {
        catalog.stem(name): (name, binary)
        for name, binary in _named_libraries(simulation, imports, package)
        if not catalog.is_driver_library(name) and catalog.stem(name) not in linked
    }
    if not wanted:
        return
    examples = ", ".join(name for name, _ in list(wanted.values())[:3])
    reason = f"it may load CUDA libraries such as {examples} by name on first use"
    in_wheels = any(catalog.stem(each.file_name) in wanted for each in imports.libraries)
    if in_wheels or any(runs[0].process.find(*each).found for each in wanted.values()):
        yield Item("run", "package", package, reason, Weight.MINOR)
    else:
        yield Item("run", "package", package, f"{reason}, and those are not in any searched directory")


def _named_libraries(simulation: Simulation, imports: Imports, package: str) -> Iterator[tuple[str, Binary]]:
    """Yield each CUDA library that a package's own libraries name, with the one that names it."""
    answers = simulation.machine.answers
    for file in (x for x in imports.libraries if x.owner == package and not catalog.is_cuda_library(x.path)):
        if isinstance(binary := simulation.disk.read(file.path), Binary):
            if (key := (named_cuda_libraries, binary.identity)) not in answers:
                answers[key] = list(named_cuda_libraries(binary))
            yield from ((name, binary) for name in answers[key])


def _may_open_cuda(simulation: Simulation, imports: Imports, package: Package | None) -> bool:
    """Return whether a package that links no CUDA library shows signs of using one all the same."""
    if not package or _ONLY_BRING_OTHERS.fullmatch(package.name):
        return False
    if _NAMED_AFTER_CUDA.search(package.name):
        return "nvidia" not in package.top_level  # NVIDIA's libraries are checked through their users
    # Searching every library of an environment would take too long, so only those of a likely package are.
    is_likely = (package.libraries or package.is_editable) and (
        is_gpu_build(package) or "CUDA" in package.read("METADATA")
    )
    return bool(is_likely) and any(_named_libraries(simulation, imports, package.name))


def _triton_assembler(simulation: Simulation, name: str) -> Iterator[Item]:
    triton = simulation.triton
    if triton and not all(map(triton.assembler.chosen, simulation.gpus() or ())):
        reason = "the ptxas that it runs could not be identified"
        yield Item("run", "package", name, reason, Weight.MINOR, "triton-ptxas")
