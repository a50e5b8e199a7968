"""A search for a DLL that ends at the wrong file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ... import catalog
from ...formats.elf.binary import Binary
from ...machine.rules import RuleKind
from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.evidence import described, how_it_won
from ..helpers.failed_searches import (
    FailedSearch,
    consequence,
    ends_in_shipped_file,
    extent,
    finding,
    leading,
)
from ..helpers.protocol import Problem
from ..library_shadowed import CODE
from .helpers.copies import good_copies
from .helpers.cures import ways_to_reach
from .helpers.exports import SYMPTOM, mismatches


def find(simulation: Simulation) -> Iterator[Problem]:
    for each in (each for each in mismatches(simulation) if each.better):
        yield _problem(simulation, each.failures, f"a copy that lacks {each.names}", SYMPTOM, each.better)
    by_file: dict[str, list[FailedSearch]] = {}
    for outcome in simulation.outcomes:
        for search in outcome.resolution.failed:
            is_explained = catalog.is_driver_library(search.name) or simulation.ends_at_damage(search)
            if search.obstacle and not is_explained:
                by_file.setdefault(search.obstacle.path, []).append(FailedSearch(outcome, search))
    for path, failures in by_file.items():
        search = leading(failures).search
        assert search.obstacle
        better = good_copies(simulation, search)
        if search.obstacle.kind == "foreign" and better:
            doubt = "Windows may skip this file, as it skips 32-bit DLLs, although Wine does not"
            failures = [
                FailedSearch(replace(x.outcome, doubt=x.outcome.doubt or doubt), x.search) for x in failures
            ]
        symptom = f"{path} {search.obstacle.loader_says}" if search.obstacle.what != "missing" else None
        yield _problem(simulation, failures, search.obstacle.what, symptom, better)


def _problem(
    simulation: Simulation,
    failures: list[FailedSearch],
    flaw: str,
    symptom: str | None,
    better: Sequence[Binary],
) -> Problem:
    lead = leading(failures)
    evidence = [
        *how_it_won(simulation, lead.search),
        *(Evidence("instead of", described(x.path)) for x in better[:1]),
    ]
    way = f"remove or replace {lead.search.steps[-1].path}"
    if better and lead.search.rule.kind is RuleKind.PATH:
        way = f"put {os.path.dirname(better[0].path)} first on PATH"
    found = finding(
        CODE,
        failures,
        f"{consequence(lead)}: the first {lead.search.name} found is {flaw}",
        evidence,
        symptom=symptom,
        alternatives=[way],
    )
    remedies = (remedy for each in better for remedy in ways_to_reach(simulation, failures, [each]))
    return Problem(
        found, tuple(remedies), extent(failures), is_shipped=ends_in_shipped_file(simulation, failures)
    )
