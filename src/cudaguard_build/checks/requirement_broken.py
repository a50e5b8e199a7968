"""One of NVIDIA's wheels, installed in a version that a package which uses it rules out."""

from collections.abc import Iterator

from ..python_env.requirements import are_plainly_met, pinned_version
from ..report import Evidence, Finding
from ..simulate.result import Survey
from .helpers.package_fixes import demands_on, install, own_package
from .helpers.protocol import Fault
from .helpers.undefined_symbols import mismatches

CODE = "requirement-broken"
EXPLANATION = """\
One of NVIDIA's wheels is installed in a version that a package which uses it does not accept.

That happens when a later install replaces a wheel that torch pins. The import may still work, and fail
when a library is first used, so this is a warning. The cure installs a version that every installed
package accepts. Where there is none, the packages need separate environments.
"""


def find(survey: Survey) -> Iterator[Fault]:
    if not (imports := survey.imports) or survey.scene.roots or are_plainly_met(imports.packages):
        return
    broken = [
        demand
        for demand in imports.demands
        if demand.name.startswith("nvidia-")
        and demand.name in imports.packages
        and not demand.allows(imports.packages[demand.name].version)
    ]
    providers = (each.provider for each in mismatches(survey) if each.provider) if broken else ()
    reported = {owner.name for provider in providers if (owner := own_package(survey, provider.path))}
    for name in dict.fromkeys(demand.name for demand in broken if demand.name not in reported):
        demands = demands_on(survey, name)
        user = next(demand.by for demand in broken if demand.name == name)
        version = pinned_version(demands)
        found = Finding(
            code=CODE,
            severity="warning",
            stage="load",
            message=f"{name} {imports.packages[name].version} is not a version that {user.name} accepts",
            evidence=tuple(Evidence("cause", str(demand)) for demand in demands),
            alternatives=()
            if version
            else (f"install a {name} that meets all of these, or split the environment",),
        )
        yield Fault(found, ((install(survey, name, version),),) if version else ())
