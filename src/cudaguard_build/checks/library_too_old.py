"""A library that a package opens on first use, and that is older than the package asks for."""

import re
from collections.abc import Iterator
from functools import partial

from .. import catalog
from ..formats.elf.binary import Binary
from ..machine.versions import Version, dotted, library_version
from ..python_env.requirements import Requirement, requirements_under_any_extra
from ..report import Evidence
from ..simulate.outcome import Effect
from ..simulate.result import Simulation
from .helpers.better_copy import good_copy
from .helpers.evidence import described, how_it_won
from .helpers.failed_searches import FailedSearch, consequence, finding
from .helpers.package_fixes import replace_package
from .helpers.path_fixes import ways_to_reach
from .helpers.protocol import Problem

CODE = "library-too-old"
EXPLANATION = """\
A package will load an older library than it supports on first use.

For example, JAX checks cuDNN, cuBLAS and other libraries when it first looks for a GPU, and falls back to the
CPU if one is too old. The minimum version comes from the package's metadata.

cuDNN loads its components by name, so older ones on `LD_LIBRARY_PATH` can replace them. On Windows, code from
MSVC 14.40 or later crashes when locking a mutex with an older `msvcp140.dll`.

Upgrade the library, or put a newer copy first.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    told = set()
    for outcome in simulation.outcomes:
        search = next(iter(outcome.resolution.searches), None)
        if outcome.effect is Effect.FAILS or not (search and search.found) or search.found.planned:
            continue
        cause = (outcome.package, catalog.wheel_of(search.name, 12))
        if cause not in told and (
            problem := _problem(simulation, FailedSearch(outcome, search), search.found)
        ):
            told.add(cause)
            yield problem


def _problem(simulation: Simulation, failure: FailedSearch, library: Binary) -> Problem | None:
    search, requirement = failure.search, None
    if catalog.stem(search.requester.path) == "cudnn":
        floor, cause = (
            library_version(search.requester.path) or (),
            f"it is a component of {described(search.requester.path)}",
        )
    elif requirement := _requirement(simulation, failure):
        floor, cause = requirement.floor, str(requirement)
    else:
        return None
    if not library_version(library.path) or _is_at_least(floor, library):
        return None
    newer = good_copy(simulation, search, partial(_is_at_least, floor))
    remedies = (
        *replace_package(simulation, library.path, (), requirement),
        *ways_to_reach(simulation, [failure], newer),
    )
    found = finding(
        CODE,
        [failure],
        f"{consequence(failure)}: {search.name} is too old",
        [*how_it_won(simulation, search), Evidence("cause", cause)],
        alternatives=()
        if newer
        else [f"install {search.name} {dotted(floor)} or later, in a separate environment if necessary"],
        at_most="warning",
    )
    return Problem(found, remedies)


def _requirement(simulation: Simulation, failure: FailedSearch) -> Requirement | None:
    """Return the lowest version that the package states for the wheel of this library."""
    imports, wheel = simulation.imports, catalog.wheel_of(failure.search.name, 12)
    package = imports.packages.get(failure.outcome.package or "") if imports else None
    if not (imports and package and wheel):
        return None
    family = re.compile(rf"{wheel[0].removesuffix('-cu12')}(-cu\d+)?")
    stated = requirements_under_any_extra(imports.python, package)
    return next((x for x in stated if family.fullmatch(x.name) and ">=" in x.specifier), None)


def _is_at_least(floor: Version, library: Binary) -> bool:
    version = library_version(library.path) or ()
    return bool(version) and version >= floor[: len(version)]
