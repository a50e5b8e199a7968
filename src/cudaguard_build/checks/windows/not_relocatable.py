"""A directory that is to run elsewhere, and takes a DLL from this machine's PATH."""

import os
import re
from collections.abc import Iterator, Mapping

from ... import catalog
from ...machine.rules import RuleKind
from ...machine.trace import Search
from ...platforms.windows.system_dlls import is_vc_runtime
from ...report import Evidence, Finding, Severity
from ...simulate.result import Simulation
from ..helpers.evidence import listed
from ..helpers.lost_libraries import searches_at_start
from ..helpers.protocol import Problem
from ..not_relocatable import CODE

# These come with a language runtime, the Visual C++ redistributable or a graphics driver.
_OF_A_RUNTIME = re.compile(r"(python|vcomp|concrt|vccorlib|mfc|libomp|jvm|opencl|vulkan)")


def find(simulation: Simulation) -> Iterator[Problem]:
    lost = [
        each
        for outcome in simulation.outcomes
        for each in outcome.resolution.searches
        if each.requester.path in simulation.shipped
        if not catalog.is_cuda_library(each.name) and not each.obstacle
        if not each.found or each.rule.kind in (RuleKind.PATH, RuleKind.WORKING_DIR)
    ]
    at_start = searches_at_start(simulation) if lost else set()
    certain = {each.name: each for each in lost if each in at_start and not _may_be_installed(each)}
    if certain:
        yield _problem(certain, "error")
    if others := {each.name: each for each in lost if each.name not in certain}:
        yield _problem(others, "warning")


def _may_be_installed(search: Search) -> bool:
    """Return whether a DLL comes from an installer, which the other machine may have run too."""
    is_installed = search.found and "\\program files" in search.found.path.lower()
    return bool(is_installed or is_vc_runtime(search.name) or _OF_A_RUNTIME.match(search.name.lower()))


def _problem(searches: Mapping[str, Search], severity: Severity) -> Problem:
    first = next(iter(searches.values()))
    evidence = [
        Evidence(x.name, f"currently loaded from {x.found.path}") for x in searches.values() if x.found
    ]
    return Problem(
        Finding(
            CODE,
            severity,
            "run",
            f"once moved, {first.chain[0].title} will not find {listed(list(searches))}",
            tuple(evidence[:3]),
            alternatives=(f"copy the missing DLLs into {os.path.dirname(first.chain[0].path)}",),
            libraries=tuple(searches),
        )
    )
