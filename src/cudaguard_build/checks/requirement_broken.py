"""Check that torch and NVIDIA's wheels meet the requirements of the packages that use them."""

from collections.abc import Iterator

from ..python_env.requirements import pinned_version
from ..report import Evidence, Finding
from ..simulate.imports import Imports
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.torch_extensions import MISMATCH
from .helpers.package_fixes import install, own_package, requirements_on
from .helpers.torch_releases import agreeing_installs, release_notes, torch_pin
from .helpers.undefined_symbols import mismatches

CODE = "requirement-broken"
EXPLANATION = """\
The installed version of torch or an NVIDIA wheel does not meet another package's requirements.

This happens when a later install replaces a pinned package, such as the torch that torchvision pins. All
symbols still resolve, but a call may fail, so this is a warning.

To fix it, install versions that every installed package accepts. If there are none, use separate
environments.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    imports = simulation.imports
    if imports and not simulation.input.is_about_files:
        yield from _check_torch(simulation, imports)
        yield from _check_nvidia_wheels(simulation, imports)


def _check_torch(simulation: Simulation, imports: Imports) -> Iterator[Problem]:
    torch = imports.packages.get("torch")
    changed = {each.name for each in simulation.machine.package_changes}
    failing = {each.package for each in simulation.outcomes if each.is_for_another_torch}
    failing |= {name for each in simulation.reported(MISMATCH) for name in each.finding.packages}
    pins = (torch_pin(imports, x) for x in imports.built_against_torch if x.name not in changed | failing)
    broken = [pin for pin in pins if pin and torch and not pin.allows(torch.version)]
    remedies = agreeing_installs(simulation, [pin.by.name for pin in broken]) if broken else ()
    for pin in broken:
        assert torch
        way = f"install a release of {pin.by.name} for this torch, or install torch{pin.specifier}"
        found = Finding(
            code=CODE,
            severity="warning",
            stage="load",
            message=f"torch {torch.version} does not meet the requirements of {pin.by.name} {pin.by.version}",
            evidence=(
                Evidence("cause", str(pin)),
                Evidence("but", "its symbols all resolve"),
                *release_notes(imports),
            ),
            alternatives=(way,),
        )
        yield Problem(found, remedies)


def _check_nvidia_wheels(simulation: Simulation, imports: Imports) -> Iterator[Problem]:
    wheels = (x for x in imports.requirements if x.name.startswith("nvidia-") and x.name in imports.packages)
    broken = [each for each in wheels if not each.allows(imports.packages[each.name].version)]
    providers = (each.provider for each in mismatches(simulation) if each.provider) if broken else ()
    reported = {owner.name for provider in providers if (owner := own_package(imports, provider.path))}
    for name in dict.fromkeys(requirement.name for requirement in broken if requirement.name not in reported):
        requirements = requirements_on(imports, name)
        user = next(requirement.by for requirement in broken if requirement.name == name)
        version = pinned_version(requirements)
        way = f"install a version of {name} that meets all requirements, or use separate environments"
        found = Finding(
            code=CODE,
            severity="warning",
            stage="load",
            message=f"{name} {imports.packages[name].version} does not meet the requirements of {user.name}",
            evidence=tuple(Evidence("cause", str(requirement)) for requirement in requirements),
            alternatives=() if version else (way,),
        )
        yield Problem(found, ((install(imports, name, version),),) if version else ())
