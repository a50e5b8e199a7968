"""A library that a package opens on first use, and that is older than the package asks for."""

import re
from collections.abc import Iterator
from functools import partial

from .. import catalog
from ..elf.binary import Binary
from ..python_env.requirements import requirements_under_any_extra
from ..report import Evidence
from ..simulate.result import Simulation
from ..system.versions import Version, library_version, numbers
from .helpers.better_copy import good_copy
from .helpers.evidence import how_it_won
from .helpers.failed_searches import FailedSearch, consequence, finding
from .helpers.package_fixes import own_package, replace_package
from .helpers.path_fixes import ways_to_reach
from .helpers.protocol import Fault

CODE = "library-too-old"
EXPLANATION = """\
A package will open a library on first use, and the copy that it will get is older than it supports.

JAX, for one, checks the versions of cuDNN, cuBLAS and others when it first looks for a GPU, and falls back
to the CPU if one is too old. The lowest version is taken from the package's own metadata.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    if not (imports := simulation.imports):
        return
    for outcome in simulation.outcomes:
        package = imports.packages.get(outcome.package or "")
        search = next(iter(outcome.resolution.searches), None)
        if not (package and outcome.first_use and search and search.found and not search.found.planned):
            continue
        wheel = catalog.wheel_of(search.name, 12)
        family = wheel[0].removesuffix("-cu12") if wheel else ""
        version = library_version(search.found.path)
        for requirement in requirements_under_any_extra(imports.python, package):
            floor = numbers("".join(re.findall(r">=([\d.]+)", requirement.specifier)[:1]))
            if (
                re.fullmatch(rf"{family}(-cu\d+)?", requirement.name)
                and version
                and version < floor[: len(version)]
            ):
                failure = FailedSearch(outcome, search)
                evidence = [*how_it_won(simulation, search), Evidence("cause", str(requirement))]
                newer = good_copy(simulation, search, partial(_is_at_least, floor))
                is_own = own_package(simulation, search.found.path)
                remedies = (
                    *replace_package(simulation, search.found.path, (), [requirement] if is_own else []),
                    *ways_to_reach(simulation, [failure], newer),
                )
                message = f"{consequence(failure)}: {search.name} is too old"
                yield Fault(finding(CODE, [failure], message, evidence, at_most="warning"), remedies)
                break


def _is_at_least(floor: Version, library: Binary) -> bool:
    version = library_version(library.path) or ()
    return bool(version) and version >= floor[: len(version)]
