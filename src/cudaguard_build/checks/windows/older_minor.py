"""An older DLL of the same name that wins over the one which a build links against."""

import os
from collections.abc import Iterator

from ...machine.versions import dotted, library_version
from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.evidence import described, how_it_won
from ..helpers.failed_searches import FailedSearch, extent, finding, leading
from ..helpers.protocol import Problem
from ..older_minor import CODE
from .helpers.cures import ways_to_reach


def find(simulation: Simulation) -> Iterator[Problem]:
    by_dir: dict[str, list[FailedSearch]] = {}
    for outcome in simulation.outcomes:
        for search in outcome.resolution.searches:
            linked = search.requester.linked_against.get(search.name)
            if linked and search.found and () < _minor(search.found.file) < _minor(linked.path):
                by_dir.setdefault(os.path.dirname(search.found.path), []).append(
                    FailedSearch(outcome, search)
                )
    for failures in by_dir.values():
        outcome, search = leading(failures)
        assert search.found
        linked = search.requester.linked_against[search.name]
        old, new = dotted(_minor(search.found.file)), dotted(_minor(linked.path))
        message = f"{outcome.resolution.root.title} will load {search.name} {old} instead of {new}"
        evidence = [*how_it_won(simulation, search), Evidence("instead of", described(linked.path))]
        found = finding(CODE, failures, message, evidence, at_most="warning")
        yield Problem(found, tuple(ways_to_reach(simulation, failures, [linked])), extent(failures))


def _minor(path: str) -> tuple[int, ...]:
    return (library_version(path) or ())[:2]
