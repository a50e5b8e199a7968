"""Check for library searches that find the wrong file first."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .. import catalog
from ..formats.cuda import is_stub
from ..formats.elf.binary import Binary
from ..formats.pe.file import NOT_A_DLL
from ..machine.rules import RuleKind
from ..machine.trace import Search
from ..report import Evidence, Severity
from ..simulate.outcome import Outcome
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.advice import advice_for
from .helpers.evidence import described, how_it_won
from .helpers.failed_searches import FailedSearch, consequence, ends_in_shipped_file, leading, search_problem
from .helpers.image_advice import newer_base_image
from .helpers.undefined_symbols import mismatches

CODE = "library-shadowed"
EXPLANATION = """\
A library search finds the wrong file first: another copy, a stub library or an invalid file.

The linker and loader use the first file with the right name, even if it lacks a symbol or version. The loader
also stops at empty files, text files and directories. `LD_LIBRARY_PATH` overrides a RUNPATH, so an entry from
a module or shell profile can hide the build's toolkit. Libraries in `stubs` are only for linking, and do
nothing when loaded.

For a build, the fix records the correct directory as `DT_RPATH`, which overrides `LD_LIBRARY_PATH`. For
existing files, it removes the offending entry or puts the correct directory first.

Windows searches the program's directory first, and the system `PATH` before the user's. There, the fix copies
the correct DLL next to the program and renames any wrong copy there.
"""


class _Flaw(NamedTuple):
    what: str
    symptom: str | None = None
    severity: Severity = "error"
    effect: str | None = None  # set if the program still starts


def find(simulation: Simulation) -> Iterator[Problem]:
    explained = set()
    for mismatch in mismatches(simulation):
        if mismatch.provider:
            explained.add(mismatch.provider.identity)
        if mismatch.better:
            symptom = mismatch.symptom(leading(mismatch.failures).outcome)
            effect = "will fail when it calls a missing function" if mismatch.only_when_called else None
            flaw = _Flaw(f"a copy that lacks {mismatch.names}", symptom, mismatch.severity, effect)
            problem = _problem(simulation, mismatch.failures, flaw, mismatch.better)
            yield replace(problem, remedies=(*mismatch.reinstalls(simulation), *problem.remedies))
    by_cause: dict[object, tuple[_Flaw, list[FailedSearch]]] = {}
    for outcome in simulation.outcomes:
        for search in dict.fromkeys([*outcome.resolution.searches, *outcome.resolution.failed]):
            is_explained = search.found and search.found.identity in explained
            if not is_explained and (found := _flaw(simulation, outcome, search)):
                cause = (os.path.dirname(search.steps[-1].path or ""), found.what)
                by_cause.setdefault(cause, (found, []))[1].append(FailedSearch(outcome, search))
    for flaw, failures in by_cause.values():
        search = leading(failures).search
        better, obstacle = advice_for(simulation).copies(simulation, search), search.obstacle
        if better and obstacle and (obstacle.kind, obstacle.loader_says) == ("foreign", NOT_A_DLL):
            doubt = "Windows may skip this file, as it skips 32-bit DLLs, although Wine does not"
            failures = [FailedSearch(replace(x, doubt=x.doubt or doubt), y) for x, y in failures]
        yield _problem(simulation, failures, flaw, better)


def _flaw(simulation: Simulation, outcome: Outcome, search: Search) -> _Flaw | None:
    found, name = search.found, search.name
    if (found and found.planned) or simulation.ends_at_damage(search):
        return None
    is_cuda, loading = catalog.is_cuda_library(name), outcome.stage != "link"
    if outcome.stage == "install" and not is_cuda:
        return None
    if loading and catalog.is_driver_library(name):
        return None  # the driver has checks of its own
    if search.obstacle and search.direct:
        return None if _has_archive(simulation, search) else _Flaw(search.obstacle.what)
    elif search.obstacle:
        path, says = search.obstacle.path, search.obstacle.loader_says
        symptom = f"{path} {says}" if says == NOT_A_DLL else f"{path}: {says}"
        is_known = says == NOT_A_DLL or simulation.machine.platform.binary_format == "ELF"
        return _Flaw(search.obstacle.what, symptom if loading and is_known else None)
    elif found and loading and is_cuda and is_stub(found):
        return _Flaw("a stub library", effect="will not work")
    elif found and (linked := search.requester.linked_against.get(name)) and not search.direct:
        if linked.planned and loading:
            effect = "will not run the code that this build compiles"
            return _Flaw("an installed copy", severity="warning", effect=effect)
        if is_cuda and found.soname and catalog.stem(found.soname) != catalog.stem(name):
            return _Flaw(f"another library, {found.soname}")
    return None


def _has_archive(simulation: Simulation, search: Search) -> bool:
    """Return whether a static library is linked instead of an empty file, which GNU ld and LLD skip."""
    planned = simulation.planned[search.requester.title]
    archives = (catalog.stem(each.archive) for each in planned.linked.inputs if each.archive)
    is_empty = search.obstacle is not None and search.obstacle.is_empty
    return is_empty and planned.linker.flavour in ("bfd", "lld") and catalog.stem(search.name) in archives


def _problem(
    simulation: Simulation, failures: list[FailedSearch], flaw: _Flaw, better: Sequence[Binary]
) -> Problem:
    lead, machine = leading(failures), simulation.machine
    root, search = lead.outcome.resolution.root, lead.search
    effect = f"{root.title} {flaw.effect}" if flaw.effect else consequence(lead)
    if search.direct and search.obstacle:
        effect = f"{root.title} will not be linked with the intended library"
    user = search.requester
    evidence = [] if user.planned else [Evidence("required by", described(machine, user.path))]
    evidence += how_it_won(simulation, search)
    for copy in better[:1]:
        evidence.append(Evidence("instead of", copy.path if copy.planned else described(machine, copy.path)))
    way = f"remove or replace {search.steps[-1].path}"
    if better and search.rule.kind is RuleKind.PATH:
        way = f"put {os.path.dirname(better[0].path)} first on PATH"
    elif better:
        way = newer_base_image(simulation, search.name, user.title) or way
    found = search_problem(
        machine,
        CODE,
        failures,
        f"{effect}: the first {search.name} found is {flaw.what}",
        evidence,
        symptom=flaw.symptom,
        alternatives=[way],
        remedies=advice_for(simulation).ways_to_any(simulation, failures, better),
        at_most=flaw.severity,
    )
    return replace(found, is_shipped=ends_in_shipped_file(simulation, failures))
