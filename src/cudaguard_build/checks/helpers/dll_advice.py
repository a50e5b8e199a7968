"""The causes and remedies of a failed search by the DLL loader."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from ... import catalog
from ...edits import Remedy
from ...formats.elf.binary import BadFile, Binary
from ...formats.pe.file import NOT_FOUND
from ...inputs.binaries import is_ggml_backend
from ...machine.rules import RuleKind
from ...machine.trace import Search, Unbound
from ...machine.versions import dotted
from ...platforms.windows.files import path_key
from ...platforms.windows.system_dlls import is_vc_runtime
from ...platforms.windows.toolkits import dll_dirs
from ...report import Evidence
from ...simulate.result import Simulation
from .dll_copies import good_copies
from .dll_remedies import installs, ways_to_reach
from .failed_searches import Explanation, FailedSearch, leading
from .providers import how_to_provide


def copies(simulation: Simulation, search: Search, suits: Callable[[Binary], bool] = bool) -> list[Binary]:
    return list(filter(suits, good_copies(simulation, search)))


def copies_of_missing(simulation: Simulation, search: Search) -> list[Binary]:
    return good_copies(simulation, search)


def copies_defining(simulation: Simulation, search: Search, lack: Unbound) -> list[Binary]:
    # The binary that needs the missing symbol may not be the first one that requested the DLL.
    return good_copies(simulation, replace(search, chain=(lack.requester,)))


def ways_to_any(
    simulation: Simulation, failures: Sequence[FailedSearch], copies: Sequence[Binary]
) -> tuple[Remedy, ...]:
    return tuple(remedy for each in copies for remedy in ways_to_reach(simulation, failures, [each]))


def explain_missing(simulation: Simulation, found: Mapping[FailedSearch, list[Binary]]) -> Explanation:
    failures, by_name = list(found), dict[str, list[Binary]]()
    for failure, own in found.items():
        by_name.setdefault(failure.search.name, own)
    lead, firsts = leading(failures), [each[0] for each in by_name.values() if each]
    copy = next(iter(by_name[lead.search.name]), None)
    by_dir = {os.path.dirname(each.path): each for each in firsts}
    evidence = [Evidence("located in", _directory(simulation, x)) for x in by_dir.values()]
    evidence += (Evidence("cause", each) for each in _causes(simulation, lead, copy))
    choices = zip(*by_name.values(), strict=False)
    remedies = [remedy for choice in choices for remedy in ways_to_reach(simulation, failures, choice)]
    if simulation.imports and lead.outcome.package and not copy:
        remedies += installs(simulation, simulation.imports, failures)
    return Explanation(
        evidence, _symptom(lead), _alternatives(simulation, lead, list(by_name), firsts), remedies
    )


def _directory(simulation: Simulation, copy: Binary) -> str:
    machine, directory = simulation.machine, os.path.dirname(copy.path)
    key = path_key(directory)
    holders = (x for x in simulation.input.toolkits if key in map(path_key, dll_dirs(machine, x.root)))
    return directory + next((f" (CUDA {dotted(each.version)})" for each in holders if each.version), "")


def _causes(simulation: Simulation, lead: FailedSearch, copy: Binary | None) -> Iterator[str]:
    machine, search = simulation.machine, lead.search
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
    if root.path.lower().endswith(".pyd"):
        return f"DLL load failed: {NOT_FOUND}"
    return f"{root.title} or one of its dependencies: {NOT_FOUND}"


def _alternatives(
    simulation: Simulation, lead: FailedSearch, names: Sequence[str], copies: Sequence[Binary]
) -> Iterator[str]:
    outcome, search = lead
    if is_vc_runtime(search.name):
        yield "as an administrator, install https://aka.ms/vs/17/release/vc_redist.x64.exe"
    elif outcome.stage == "install":
        yield "if this is your package, put the DLLs next to the module or call os.add_dll_directory first"
    elif not copies:
        yield from how_to_provide(simulation, lead, names)
    elif outcome.resolution.root.planned:
        yield "if the build will run on another machine, set CUDAGUARD_RUNTIME=elsewhere"
    elif outcome.action and len(copies) == 1:
        yield f"preload the DLL by its full path: ctypes.CDLL(r'{copies[0].path}')"
    elif outcome.action:
        yield "preload each DLL by passing its full path to ctypes.CDLL"
