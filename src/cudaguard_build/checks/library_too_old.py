"""Check for libraries that are older than the package or DLL that loads them requires."""

import re
from collections.abc import Iterator
from functools import partial

from .. import catalog
from ..formats.elf.binary import Binary
from ..formats.pe.file import PeFile
from ..formats.pe.read import file_version, imported_symbols
from ..machine.machine import Machine
from ..machine.versions import Version, dotted, library_version
from ..python_env.requirements import Requirement, requirements_under_any_extra
from ..report import Evidence
from ..simulate.outcome import Effect
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.advice import advice_for
from .helpers.evidence import described, how_it_won
from .helpers.failed_searches import FailedSearch, consequence, leading, search_problem
from .helpers.package_fixes import replace_package

# Since Visual Studio 17.10, std::mutex relies on a newer runtime (see the changelog of Microsoft's STL).
_NEW_MUTEX = (14, 40)
_RUNTIME = "msvcp140.dll"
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
    yield from _check_vc_runtime(simulation)
    reported = set()
    for outcome in simulation.outcomes:
        search = next(iter(outcome.resolution.searches), None)
        if outcome.effect is Effect.FAILS or not (search and search.found) or search.found.planned:
            continue
        cause = (outcome.package, catalog.wheel_of(search.name, 12))
        failure = FailedSearch(outcome, search)
        if cause not in reported and (problem := _problem(simulation, failure, search.found)):
            reported.add(cause)
            yield problem


def _problem(simulation: Simulation, failure: FailedSearch, library: Binary) -> Problem | None:
    machine, search, requirement = simulation.machine, failure.search, None
    if catalog.stem(search.requester.path) == "cudnn":
        floor = library_version(machine, search.requester.path) or ()
        cause = f"it is a component of {described(machine, search.requester.path)}"
    elif requirement := _requirement(simulation, failure):
        floor, cause = requirement.floor, str(requirement)
    else:
        return None
    if not library_version(machine, library.path) or _is_at_least(machine, floor, library):
        return None
    advice, imports = advice_for(simulation), simulation.imports
    newer = advice.copies(simulation, search, partial(_is_at_least, machine, floor))
    installs = replace_package(imports, library.path, (), requirement) if imports else ()
    way = f"install {search.name} {dotted(floor)} or later, in a separate environment if necessary"
    return search_problem(
        machine,
        CODE,
        [failure],
        f"{consequence(failure)}: {search.name} is too old",
        [*how_it_won(simulation, search), Evidence("cause", cause)],
        alternatives=() if newer else [way],
        remedies=(*installs, *advice.ways_to_any(simulation, [failure], newer)),
        at_most="warning",
    )


def _requirement(simulation: Simulation, failure: FailedSearch) -> Requirement | None:
    """Return the package's minimum version requirement on the wheel that provides this library."""
    imports, wheel = simulation.imports, catalog.wheel_of(failure.search.name, 12)
    package = imports.packages.get(failure.outcome.package or "") if imports else None
    if not (imports and package and wheel):
        return None
    family = re.compile(rf"{wheel[0].removesuffix('-cu12')}(-cu\d+)?")
    stated = requirements_under_any_extra(imports.python, package)
    return next((x for x in stated if family.fullmatch(x.name) and ">=" in x.specifier), None)


def _is_at_least(machine: Machine, floor: Version, library: Binary) -> bool:
    version = library_version(machine, library.path) or ()
    return bool(version) and version >= floor[: len(version)]


def _check_vc_runtime(simulation: Simulation) -> Iterator[Problem]:
    """Yield a problem for each Visual C++ runtime that is older than the toolset of a DLL that uses it."""
    by_file: dict[str, dict[FailedSearch, PeFile]] = {}
    for outcome in (each for each in simulation.outcomes if each.is_acceptable):
        search = next((x for x in outcome.resolution.searches if x.name.lower() == _RUNTIME), None)
        files = (x for x in outcome.resolution.binaries() if isinstance(x, PeFile) and x.linker >= _NEW_MUTEX)
        if search and search.found and () < file_version(search.found.file) < _NEW_MUTEX:
            for user in (x for x in files if "_Mtx_lock" in imported_symbols(x.file).get(_RUNTIME, ())):
                by_file.setdefault(search.found.path, {})[FailedSearch(outcome, search)] = user
    for path, users in by_file.items():
        lead = leading(users)
        user = users[lead]
        version = dotted(file_version(lead.search.found.file)[:2] if lead.search.found else ())
        too_old_for = Evidence("too old for", f"{user.title} (MSVC {dotted(user.linker)})")
        subject = lead.outcome.action or lead.outcome.resolution.root.title
        yield search_problem(
            simulation.machine,
            CODE,
            list(users),
            f"{subject} may crash: {_RUNTIME} {version} is too old",
            [*how_it_won(simulation, lead.search), too_old_for],
            symptom="an access violation, or: A dynamic link library (DLL) initialization routine failed",
            alternatives=[f"replace {path} with the copy from the latest Visual C++ runtime"],
            at_most="warning",
        )
