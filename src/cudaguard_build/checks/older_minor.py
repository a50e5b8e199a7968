"""Check whether the loader picks an older minor release of a CUDA library than expected."""

import os
from collections.abc import Iterator
from functools import cache

from .. import catalog
from ..formats.cuda import is_stub
from ..formats.elf.binary import Binary
from ..machine.rules import RuleKind
from ..machine.trace import Search
from ..machine.versions import dotted, library_version
from ..report import Evidence, Severity
from ..simulate.outcome import Outcome
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.advice import advice_for
from .helpers.evidence import described, how_it_won
from .helpers.failed_searches import FailedSearch, leading, search_problem
from .helpers.undefined_symbols import mismatches

CODE = "older-minor"
EXPLANATION = """\
The loader will use an older release of a CUDA library than the build links against.

Both releases have the same file name, so the program works unless it calls something that the older one
lacks. That depends on code that is not compiled yet, so this is a warning. For existing files, the expected
release is the one on their RUNPATH. For a Python import whose symbols all resolve, this is a note.

To fix it, record the newer directory as `DT_RPATH`, which takes precedence over `LD_LIBRARY_PATH`, or remove
the older directory from that variable.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    machine = simulation.machine
    minor = cache(lambda path: (library_version(machine, path) or ())[:2])
    explained = {each.provider.identity for each in mismatches(simulation) if each.provider}
    by_dir: dict[str, dict[FailedSearch, Binary]] = {}
    for outcome in simulation.outcomes:
        for search in outcome.resolution.searches if outcome.stage != "link" and not outcome.optional else ():
            found = search.found
            if not found or found.planned or found.identity in explained or not _is_toolkit_library(search):
                continue
            for expected in _expected(simulation, outcome, search):
                if () < minor(found.path) < minor(expected.path) and not is_stub(found):
                    directory = os.path.dirname(found.path)
                    by_dir.setdefault(directory, {})[FailedSearch(outcome, search)] = expected
    for expectations in by_dir.values():
        failures = list(expectations)
        lead = leading(failures)
        search, expected = lead.search, expectations[lead]
        assert search.found
        old, new = dotted(minor(search.found.path)), dotted(minor(expected.path))
        message = f"{lead.outcome.resolution.root.title} will load {search.name} {old} instead of {new}"
        evidence = *how_it_won(simulation, search), Evidence("instead of", described(machine, expected.path))
        advice = advice_for(simulation)
        copies = advice.copies(simulation, search, expected.is_same_file) or [expected]
        # For a Python import, every symbol is known to resolve.
        severity: Severity = "note" if lead.outcome.action else "warning"
        remedies = () if severity == "note" else advice.ways_to_any(simulation, failures, copies)
        yield search_problem(machine, CODE, failures, message, evidence, remedies=remedies, at_most=severity)


def _is_toolkit_library(search: Search) -> bool:
    return catalog.is_cuda_library(search.name) and not catalog.is_driver_library(search.name)


def _expected(simulation: Simulation, outcome: Outcome, search: Search) -> Iterator[Binary]:
    for rule, path, _ in search.untried:
        if path and rule.kind is RuleKind.RUNPATH and isinstance(copy := simulation.disk.read(path), Binary):
            yield copy
            break
    for binary in outcome.resolution.binaries():
        if search.name in binary.linked_against and search.name in binary.needed:
            yield binary.linked_against[search.name]
