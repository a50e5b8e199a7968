"""Check for wheels that install the same files, such as those for two CUDA major versions."""

import os
from collections.abc import Iterator

from ..edits import Remedy
from ..python_env.distributions import Package
from ..report import Evidence, Finding, Severity
from ..simulate.imports import Imports
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.package_fixes import install, requirements_on

CODE = "wheels-overlap"
EXPLANATION = """\
Two wheels install the same files, and one has overwritten the other.

This affects `nvidia-cudnn-cu12` and `nvidia-cudnn-cu13`, and the NCCL, cuSPARSELt, NVSHMEM and CuPy wheels.
pip still lists both. Similarly, `onnxruntime`, a common dependency, overwrites `onnxruntime-gpu`, which then
runs on the CPU.

Uninstalling either wheel deletes the shared files, so the fix also reinstalls the one that is needed. If both
are needed, use separate environments.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (imports := simulation.imports) or simulation.named.roots:
        return
    yield from simulation.reported(CODE)
    claims: dict[str, list[Package]] = {}
    for package in imports.packages.values():
        for relative in package.libraries if package.name.startswith("nvidia-") else ():
            claims.setdefault(f"{package.site}/{relative}", []).append(package)
    overwritten: dict[tuple[Package, Package], list[str]] = {}
    for path, packages in claims.items():
        if len(packages) > 1 and (size := simulation.machine.fs.size(path)) is not None:
            relative = os.path.relpath(path, packages[0].site)
            winner = next((each for each in packages if each.libraries[relative] == size), packages[0])
            for loser in (x for x in packages if x.libraries[relative] != size and x is not winner):
                overwritten.setdefault((winner, loser), []).append(path)
    for (winner, loser), paths in overwritten.items():
        yield _problem(simulation, imports, winner, loser, paths)


def _problem(
    simulation: Simulation, imports: Imports, winner: Package, loser: Package, paths: list[str]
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
