"""Check for libraries that the linker or the loader will not find."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .. import catalog
from ..formats.elf.binary import Binary
from ..machine.rules import RuleKind
from ..machine.trace import Search
from ..platforms.windows.system_dlls import is_vc_runtime
from ..simulate.outcome import Outcome
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.shipping import is_lacking
from .helpers.advice import advice_for
from .helpers.evidence import listed
from .helpers.failed_searches import FailedSearch, consequence, leading, names_at_stage, search_problem

CODE = "library-unreachable"
EXPLANATION = """\
The linker or the loader will not find a required library.

This can happen with a working toolkit. CMake links targets with only CUDA sources as CUDA, and omits the
toolkit's directory from their RUNPATH. It also omits any directory in `LIBRARY_PATH`.

When a program links against such a target, GNU ld searches for the target's dependencies, ignoring `-L`,
`LIBRARY_PATH` and `ld.so.cache`. gold, LLD and mold skip that search, so the program links but does not
start. A backend loaded at run time fails only then.

The fix adds a RUNPATH to the library that has the dependency, because the program's RUNPATH is not inherited.
A linker with a sysroot, such as conda's, also needs `-rpath-link`.

On Windows, DLLs must be next to the program or on `PATH`. For Python modules, they must be next to the module
or in a directory passed to `os.add_dll_directory`. CUDA 13 and later keep them in `bin\\x64`.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    by_cause: dict[object, dict[FailedSearch, list[Binary]]] = {}
    for outcome in (each for each in simulation.outcomes if not each.is_for_another_torch):
        for search in outcome.resolution.failed:
            if not search.obstacle and _should_report(simulation, outcome, search):
                copies = advice_for(simulation).copies_of_missing(simulation, search)
                is_unsupplied = search in simulation.unsupplied
                cause = _cause(simulation, outcome, copies), is_unsupplied, is_vc_runtime(search.name)
                by_cause.setdefault(cause, {})[FailedSearch(_with_doubt(outcome, search), search)] = copies
    # Probed directories that each have their own unreachable copy share one cause and one fix.
    by_names: dict[object, dict[FailedSearch, list[Binary]]] = {}
    for key, found in by_cause.items():
        is_probed = any(found.values()) and not any(x.package or x.resolution.root.planned for x, _ in found)
        by_names.setdefault(frozenset(x.name for _, x in found) if is_probed else key, {}).update(found)
    for found in by_names.values():
        yield _problem(simulation, found)


def _cause(simulation: Simulation, outcome: Outcome, copies: list[Binary]) -> object:
    """Return what the failures of one finding share: a directory and, in an environment, a package."""
    home = simulation.disk.real_path(os.path.dirname(copies[0].path)) if copies else ""
    if not outcome.package:
        return home
    # NVIDIA's wheels for CUDA 12 each have their own directory.
    return home.partition(f"{os.sep}nvidia{os.sep}")[0], outcome.package, outcome.optional and outcome.action


def _should_report(simulation: Simulation, outcome: Outcome, search: Search) -> bool:
    if search.direct:  # an ExternalProject may still create it
        build = simulation.build.directory
        return not (build and any((step.path or "").startswith(f"{build}/") for step in search.steps))
    if outcome.stage == "link" or search in simulation.unsupplied:
        return True
    if simulation.shipped and is_lacking(simulation.shipped, search):
        return False  # not-relocatable reports it
    is_cuda = catalog.is_cuda_library(search.name)
    return not catalog.is_driver_library(search.name) and (is_cuda or outcome.stage == "load")


def _with_doubt(outcome: Outcome, search: Search) -> Outcome:
    if search.direct and search.steps[0].rule.kind is RuleKind.LINK_LINE:
        return replace(outcome, doubt="a step of the build may yet write that file")
    return outcome


def _problem(simulation: Simulation, found: Mapping[FailedSearch, list[Binary]]) -> Problem:
    failures, advice = list(found), advice_for(simulation).explain_missing(simulation, found)
    lead = leading(failures)
    searcher = "ld" if lead.outcome.stage == "link" else "the loader"
    # Do not suggest installing the dependencies of a plugin that the program may never use.
    is_plugin = lead.outcome.package and lead.outcome.optional and not lead.outcome.advice
    problem = search_problem(
        simulation.machine,
        CODE,
        failures,
        f"{consequence(lead)}: {searcher} cannot find {listed(names_at_stage(failures))}",
        advice.evidence,
        symptom=advice.symptom,
        alternatives=advice.alternatives,
        remedies=() if is_plugin else advice.remedies,
    )
    return replace(
        problem,
        works_after_torch=lead.outcome.optional and bool(lead.outcome.advice),
        is_shipped=any(each.search in simulation.unsupplied for each in failures),
    )
