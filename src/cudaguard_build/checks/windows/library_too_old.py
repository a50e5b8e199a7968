"""A Visual C++ runtime that is too old for the toolset that built its user."""

from collections.abc import Iterator

from ...formats.pe.file import PeFile
from ...machine.versions import dotted, library_version
from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.evidence import how_it_won
from ..helpers.failed_searches import FailedSearch, finding, leading
from ..helpers.protocol import Problem
from ..library_too_old import CODE

# By the changelog of Microsoft's STL for Visual Studio 17.10, whose std::mutex leaves more to the runtime.
_NEW_MUTEX = (14, 40)
_RUNTIME = "msvcp140.dll"


def find(simulation: Simulation) -> Iterator[Problem]:
    by_file: dict[str, dict[FailedSearch, PeFile]] = {}
    for outcome in (each for each in simulation.outcomes if each.is_acceptable):
        search = next((x for x in outcome.resolution.searches if x.name.lower() == _RUNTIME), None)
        files = (x for x in outcome.resolution.binaries() if isinstance(x, PeFile) and x.linker >= _NEW_MUTEX)
        if search and search.found and () < (library_version(search.found.file) or ()) < _NEW_MUTEX:
            for user in filter(_locks_a_mutex, files):
                by_file.setdefault(search.found.path, {})[FailedSearch(outcome, search)] = user
    for path, users in by_file.items():
        lead = leading(users)
        user, version = users[lead], dotted((library_version(path) or ())[:2])
        subject = lead.outcome.action or lead.outcome.resolution.root.title
        found = finding(
            CODE,
            list(users),
            f"{subject} may crash: {_RUNTIME} {version} is too old",
            [
                *how_it_won(simulation, lead.search),
                Evidence("too old for", f"{user.title} (MSVC {dotted(user.linker)})"),
            ],
            symptom="an access violation, or: A dynamic link library (DLL) initialization routine failed",
            alternatives=[f"replace {path} with the copy from the latest Visual C++ runtime"],
            at_most="warning",
        )
        yield Problem(found)


def _locks_a_mutex(file: PeFile) -> bool:
    from ...formats.pe.read import imported_symbols

    return "_Mtx_lock" in imported_symbols(file.file).get(_RUNTIME, ())
