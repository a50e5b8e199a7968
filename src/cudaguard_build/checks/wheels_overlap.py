"""Check for wheels that install the same files, such as those for two CUDA major versions."""

import os
from collections.abc import Iterator, Sequence

from ..edits import ChangePackage, Remedy
from ..python_env.distributions import Package
from ..python_env.requirements import requirements_for
from ..report import Evidence, Finding, Severity
from ..simulate.imports import Imports
from ..simulate.outcome import Effect
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.package_fixes import install, requirements_on

CODE = "wheels-overlap"
EXPLANATION = """\
Two wheels install the same files, and one has overwritten the other.

This affects `nvidia-cudnn-cu12` and `nvidia-cudnn-cu13`, and the NCCL, cuSPARSELt, NVSHMEM and CuPy wheels.
pip still lists both. Similarly, a CPU build such as `onnxruntime`, `xgboost-cpu` or `spconv` overwrites the
GPU build of the same package, which then runs on the CPU. It often arrives as another package's dependency.

Uninstalling either wheel deletes the shared files, so the fix also reinstalls the one that is needed. If both
are needed, use separate environments.
"""
_SYMPTOMS = {
    "onnxruntime-gpu": "Specified provider 'CUDAExecutionProvider' is not in available provider names"
}


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (imports := simulation.imports) or simulation.input.is_about_files:
        return
    yield from simulation.reported(CODE)
    changed = {each.name for each in simulation.machine.package_changes if each.version}
    for loser, winner, paths in (each for each in imports.displaced if each.loser.name not in changed):
        yield _under_cpu_build(imports, winner, loser, paths) if winner else _deleted(loser, paths)
    for loser, winner, paths in imports.overwritten:
        are_installed = winner and {winner.name, loser.name} <= imports.packages.keys()
        if winner and are_installed and all(each.name.startswith("nvidia-") for each in (winner, loser)):
            yield _of_two_majors(simulation, imports, winner, loser, paths)


def _reinstall(package: Package) -> ChangePackage:
    return ChangePackage(package.name, package.version, how="again")


def _deleted(package: Package, paths: Sequence[str]) -> Problem:
    evidence = (
        Evidence("for example", paths[0]),
        Evidence("likely cause", "uninstalling another build of it deletes the files that both share"),
    )
    message = f"{package.name} {package.version} will fail: its files are missing"
    found = Finding(CODE, "error", "load", message, evidence, packages=(package.name,))
    return Problem(found, ((_reinstall(package),),))


def _under_cpu_build(imports: Imports, cpu: Package, gpu: Package, paths: Sequence[str]) -> Problem:
    twins = {each.winner for each in imports.displaced}
    others = (each for each in imports.packages.values() if each not in twins)
    users = [each.name for each in others if requirements_for(imports.python, each, cpu.name)]
    found = Finding(
        CODE,
        "error",
        "load",
        f"{gpu.name} {gpu.version} cannot use the GPU: {cpu.name} {cpu.version} has overwritten its files",
        (Evidence("for example", paths[0]), *(Evidence("required by", each) for each in users[:3])),
        symptom=_SYMPTOMS.get(gpu.name),
        packages=(gpu.name,),
    )
    # While another package requires it, the next install would bring it back, and overwrite again.
    remedy = (_reinstall(gpu),) if users else (cpu.removal(), _reinstall(gpu))
    return Problem(found, (remedy,), effect=Effect.FALLS_BACK)


def _of_two_majors(
    simulation: Simulation, imports: Imports, winner: Package, loser: Package, paths: Sequence[str]
) -> Problem:
    wants_winner, wants_loser = requirements_on(imports, winner.name), requirements_on(imports, loser.name)
    real_path = simulation.disk.real_path
    loaded = {real_path(x.path) for outcome in simulation.outcomes for x in outcome.resolution.binaries()}
    severity: Severity = "note" if wants_winner and not wants_loser else "warning"
    remedies: tuple[Remedy, ...] = ()
    if wants_loser and not wants_winner:
        severity = "error" if loaded & set(map(real_path, paths)) else "warning"
        remedies = ((winner.removal(), install(imports, loser.name, loser.version, again=True)),)
    requirements = [Evidence("requirement", str(each)) for each in wants_loser + wants_winner]
    found = Finding(
        code=CODE,
        severity=severity,
        stage="load",
        message=f"{winner.name} {winner.version} has overwritten the files of {loser.name} {loser.version}",
        evidence=(Evidence("for example", paths[0]), *requirements),
        alternatives=("uninstall both packages, and use one CUDA major version per environment",),
        libraries=tuple(map(os.path.basename, paths)),
    )
    return Problem(found, remedies)
