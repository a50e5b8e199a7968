"""A build that starts only through this shell's LD_LIBRARY_PATH."""

import os
import shlex
from collections.abc import Iterator

from .. import catalog
from ..edits import FLAG_VARIABLES
from ..report import Evidence, Finding
from ..simulate.result import Survey
from .helpers.better_copy import good_copy
from .helpers.evidence import blame_module, listed
from .helpers.failed_searches import Hit, extent, leading, names_at_stage
from .helpers.path_fixes import kinds_of, ways_to_reach
from .helpers.protocol import Fault

CODE = "shell-dependent"
EXPLANATION = """\
What is built will start only where LD_LIBRARY_PATH is set as it is in this shell.

A service, a cron job, sudo or another user does not have that variable. Nothing fails now, so this is a
note. The lasting cure is a RUNPATH on the library that has the need.
"""


def find(survey: Survey) -> Iterator[Fault]:
    now = {
        each.resolution.root.path: each.resolution
        for each in survey.attempts
        if each.stage != "link" and not each.optional
    }
    by_folder: dict[str, list[Hit]] = {}
    for attempt in survey.in_new_shell:
        for search in attempt.resolution.failed:
            today = now[attempt.resolution.root.path].search_for(search.name)
            if today and today.found and not catalog.is_driver_library(search.name):
                by_folder.setdefault(os.path.dirname(today.found.path), []).append(Hit(attempt, search))
    for folder, hits in by_folder.items():
        lead, names = leading(hits), names_at_stage(hits)
        root = lead.attempt.resolution.root.title
        copy = good_copy(survey, lead.search)
        flag = shlex.quote(f"-Wl,-rpath,{os.path.dirname(copy.path) if copy else folder}")
        kinds = kinds_of(survey, [hit.search.requester for hit in hits])
        variables = " and ".join(FLAG_VARIABLES[kind] for kind in kinds)
        cure = f"add {flag} to {variables}" if kinds else f"as root, list {folder} in /etc/ld.so.conf.d"
        found = Finding(
            code=CODE,
            severity="note",
            stage="load",
            message=f"{root} will find {listed(names)} only through this shell's LD_LIBRARY_PATH",
            evidence=(Evidence("folder", folder), *blame_module(survey, "LD_LIBRARY_PATH", folder)),
            alternatives=(cure,),
            libraries=tuple(names),
            targets=tuple(dict.fromkeys(hit.attempt.resolution.root.title for hit in hits)),
        )
        yield Fault(found, ways_to_reach(survey, hits, copy), extent(hits))
