"""Check for built programs that start only with this shell's LD_LIBRARY_PATH."""

import os
import shlex
from collections.abc import Iterator

from .. import catalog
from ..edits import FLAG_VARIABLES
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.better_copy import good_copy
from .helpers.evidence import blame_module, listed
from .helpers.failed_searches import FailedSearch, extent, leading, names_at_stage
from .helpers.path_fixes import kinds_of, ways_to_reach

CODE = "shell-dependent"
EXPLANATION = """\
The built program starts only with this shell's `LD_LIBRARY_PATH`.

Services, cron jobs, `sudo` and other users do not inherit that variable. Nothing fails yet, so this is a
note.

To fix it, add a RUNPATH to the file that needs the library.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    loads = (each for each in simulation.outcomes if each.stage != "link" and not each.optional)
    in_this_shell = {each.resolution.root.path: each.resolution for each in loads}
    by_dir: dict[str, list[FailedSearch]] = {}
    for outcome in (each for each in simulation.in_new_shell if not each.optional):
        for search in outcome.resolution.failed:
            here = in_this_shell[outcome.resolution.root.path].search_for(search.name)
            if here and here.found and not catalog.is_driver_library(search.name):
                by_dir.setdefault(os.path.dirname(here.found.path), []).append(FailedSearch(outcome, search))
    for directory, failures in by_dir.items():
        lead, names = leading(failures), names_at_stage(failures)
        root = lead.outcome.resolution.root.title
        copy = good_copy(simulation, lead.search)
        flag = shlex.quote(f"-Wl,-rpath,{os.path.dirname(copy.path) if copy else directory}")
        kinds = kinds_of(simulation, [failure.search.requester for failure in failures])
        variables = " and ".join(FLAG_VARIABLES[kind] for kind in kinds)
        remedy = f"add {flag} to {variables}" if kinds else f"as root, list {directory} in /etc/ld.so.conf.d"
        evidence = Evidence("located in", directory), *blame_module(simulation, "LD_LIBRARY_PATH", directory)
        found = Finding(
            code=CODE,
            severity="note",
            stage="load",
            message=f"{root} will find {listed(names)} only through this shell's LD_LIBRARY_PATH",
            evidence=evidence,
            alternatives=(remedy,),
            libraries=tuple(names),
            targets=tuple(dict.fromkeys(failure.outcome.resolution.root.title for failure in failures)),
        )
        yield Problem(found, ways_to_reach(simulation, failures, copy), extent(failures))
