"""A DLL that the loader will not find."""

import os
from collections.abc import Iterator, Sequence

from ... import catalog
from ...formats.elf.binary import BadFile, Binary
from ...formats.pe.file import NOT_FOUND
from ...inputs.binaries import is_ggml_backend
from ...machine.rules import RuleKind
from ...machine.versions import dotted
from ...platforms.windows.files import path_key
from ...platforms.windows.system_dlls import is_vc_runtime
from ...platforms.windows.toolkits import dll_dirs
from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.evidence import listed
from ..helpers.failed_searches import FailedSearch, consequence, extent, finding, leading
from ..helpers.protocol import Problem
from ..library_unreachable import CODE
from .helpers.copies import good_copies
from .helpers.cures import installs, ways_to_reach


def find(simulation: Simulation) -> Iterator[Problem]:
    by_cause: dict[object, list[FailedSearch]] = {}
    copies: dict[str, list[Binary]] = {}
    for outcome in (each for each in simulation.outcomes if not each.is_for_another_torch):
        for search in outcome.resolution.failed:
            if not search.obstacle and not catalog.is_driver_library(search.name):
                if search.name not in copies:
                    copies[search.name] = good_copies(simulation, search)
                home = next((os.path.dirname(each.path) for each in copies[search.name]), "")
                # NVIDIA's wheels for CUDA 12 have a directory each.
                place = home.partition(f"site-packages{os.sep}nvidia")[0]
                cause = (place, is_vc_runtime(search.name), outcome.package, outcome.optional)
                by_cause.setdefault(cause, []).append(FailedSearch(outcome, search))
    for failures in by_cause.values():
        yield _problem(simulation, failures, {x.search.name: copies[x.search.name] for x in failures})


def _problem(
    simulation: Simulation, failures: list[FailedSearch], copies: dict[str, list[Binary]]
) -> Problem:
    lead, names = leading(failures), list(copies)
    copy = next(iter(copies[lead.search.name]), None)
    firsts = [each[0] for each in copies.values() if each]
    by_dir = {os.path.dirname(each.path): each for each in firsts}
    evidence = [Evidence("located in", _directory(simulation, x)) for x in by_dir.values()]
    evidence += (Evidence("cause", each) for each in _causes(simulation, lead, copy))
    found = finding(
        CODE,
        failures,
        f"{consequence(lead)}: the loader cannot find {listed(names)}",
        evidence,
        symptom=_symptom(lead),
        alternatives=_alternatives(simulation, lead, names, firsts),
    )
    choices = zip(*copies.values(), strict=False)
    remedies = [remedy for choice in choices for remedy in ways_to_reach(simulation, failures, choice)]
    remedies += installs(simulation, failures) if lead.outcome.package and not copy else ()
    is_plugin = lead.outcome.optional and not lead.outcome.advice
    is_cured_by_torch = lead.outcome.optional and bool(lead.outcome.advice)
    return Problem(
        found, () if is_plugin else tuple(remedies), extent(failures), works_after_torch=is_cured_by_torch
    )


def _directory(simulation: Simulation, copy: Binary) -> str:
    directory = os.path.dirname(copy.path)
    holders = (x for x in simulation.input.toolkits if path_key(directory) in map(path_key, dll_dirs(x.root)))
    return directory + next((f" (CUDA {dotted(each.version)})" for each in holders if each.version), "")


def _causes(simulation: Simulation, lead: FailedSearch, copy: Binary | None) -> Iterator[str]:
    machine, search = simulation.input.machine, lead.search
    if is_vc_runtime(search.name):
        yield "it is part of the Visual C++ runtime, which does not come with Windows"
    elif not copy:
        yield "not found in any toolkit or searched directory"
    if any(isinstance(step.result, BadFile) and step.result.kind == "32-bit" for step in search.steps):
        yield "the copy on the search path is a 32-bit DLL"
    if not copy or is_vc_runtime(search.name):
        return
    directory, on_path = path_key(os.path.dirname(copy.path)), set(map(path_key, machine.program_dirs()))
    if not any(step.rule.kind is RuleKind.PATH for step in search.steps):
        yield "Python looks for DLLs next to the module and in added DLL directories, not on PATH"
    elif directory in on_path:
        yield "that directory is quoted in PATH, and the loader does not remove quotes"
    elif os.path.dirname(directory) in on_path and directory.endswith("x64"):
        yield "PATH contains the toolkit's bin directory, but since CUDA 13 the DLLs are in bin\\x64"
    else:
        yield "that directory is not on PATH"


def _symptom(lead: FailedSearch) -> str | None:
    outcome, root = lead.outcome, lead.outcome.resolution.root
    if catalog.stem(lead.search.requester.title) == "cudnn":
        return f"Could not locate {lead.search.name}, or: Invalid handle. Cannot load symbol"
    if outcome.resolution.searches[:1] == [lead.search] and lead.search.name not in root.needed:
        return f"{lead.search.name}: {NOT_FOUND}"
    if root.is_program:
        return f"{lead.search.name} was not found, or a silent exit with status 0xC0000135"
    if is_ggml_backend(root.path):
        return None
    is_module = root.path.lower().endswith(".pyd")
    return (
        f"DLL load failed: {NOT_FOUND}"
        if is_module
        else f"{root.title} or one of its dependencies: {NOT_FOUND}"
    )


def _alternatives(
    simulation: Simulation, lead: FailedSearch, names: Sequence[str], copies: Sequence[Binary]
) -> Iterator[str]:
    outcome, search = lead
    if is_vc_runtime(search.name):
        yield "as an administrator, install https://aka.ms/vs/17/release/vc_redist.x64.exe"
    elif outcome.stage == "install":
        yield "if this is your package, put the DLLs next to the module or call os.add_dll_directory first"
    elif not copies:
        needs = " or ".join(map(str, sorted(catalog.majors(search.name))))
        yield f"install the software that provides {listed(names)}" + (f" (CUDA {needs})" if needs else "")
    elif outcome.resolution.root.planned:
        yield "if the build will run on another machine, set CUDAGUARD_RUNTIME=elsewhere"
    elif outcome.action and len(copies) == 1:
        yield f"preload the DLL by its full path: ctypes.CDLL(r'{copies[0].path}')"
    elif outcome.action:
        yield "preload each DLL by passing its full path to ctypes.CDLL"
