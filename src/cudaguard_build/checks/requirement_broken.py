"""One of NVIDIA's wheels, installed in a version that a package which uses it rules out."""

from collections.abc import Iterator

from ..python_env.requirements import are_plainly_met, pinned_version
from ..report import Evidence, Finding
from ..simulate.result import Simulation
from .helpers.package_fixes import install, own_package, requirements_on
from .helpers.protocol import Fault
from .helpers.undefined_symbols import mismatches

CODE = "requirement-broken"
EXPLANATION = """\
One of NVIDIA's wheels is installed in a version that a package which uses it does not accept.

That happens when a later install replaces a wheel that torch pins. The import may still work, and fail
when a library is first used, so this is a warning. The cure installs a version that every installed
package accepts. Where there is none, the packages need separate environments.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    if not (imports := simulation.imports) or simulation.input.roots or are_plainly_met(imports.packages):
        return
    broken = [
        requirement
        for requirement in imports.requirements
        if requirement.name.startswith("nvidia-")
        and requirement.name in imports.packages
        and not requirement.allows(imports.packages[requirement.name].version)
    ]
    providers = (each.provider for each in mismatches(simulation) if each.provider) if broken else ()
    reported = {owner.name for provider in providers if (owner := own_package(simulation, provider.path))}
    for name in dict.fromkeys(requirement.name for requirement in broken if requirement.name not in reported):
        requirements = requirements_on(simulation, name)
        user = next(requirement.by for requirement in broken if requirement.name == name)
        version = pinned_version(requirements)
        found = Finding(
            code=CODE,
            severity="warning",
            stage="load",
            message=f"{name} {imports.packages[name].version} is not a version that {user.name} accepts",
            evidence=tuple(Evidence("cause", str(requirement)) for requirement in requirements),
            alternatives=()
            if version
            else (f"install a {name} that meets all of these, or split the environment",),
        )
        yield Fault(found, ((install(simulation, name, version),),) if version else ())
