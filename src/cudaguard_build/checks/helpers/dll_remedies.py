"""Remedies that make the loader find a DLL, the most permanent first."""

import os
from collections.abc import Iterator, Sequence

from ... import catalog
from ...edits import AppendToPath, CopyFiles, PrependPathEntry, Remedy, SetAside, SetVariable
from ...formats.elf.binary import Binary
from ...machine.machine import Machine
from ...machine.rules import RuleKind
from ...platforms.windows.files import path_key
from ...platforms.windows.system_dlls import is_vc_runtime, system_dirs
from ...platforms.windows.toolkits import dll_dirs, program_files
from ...simulate.imports import Imports
from ...simulate.result import Simulation
from .dll_copies import with_its_needs
from .failed_searches import FailedSearch, leading
from .package_fixes import cuda_major, install, requirements_on

_WHOLE_IN_ONE_WHEEL = ("cublas", "cublasLt", "cudart", "cufft", "curand")


def ways_to_reach(
    simulation: Simulation, failures: Sequence[FailedSearch], copies: Sequence[Binary]
) -> Iterator[Remedy]:
    """Yield the remedies that may lead the loader to these copies. A trial decides which of them work."""
    machine, search = simulation.machine, leading(failures).search
    directories = list(dict.fromkeys(os.path.dirname(each.path) for each in copies))
    aside = _set_aside(machine, failures)
    # DLLs that belong to one environment or one program should not go on the user's PATH.
    is_shared = all(catalog.is_cuda_library(each.title) for each in copies)
    if is_shared and not any(_is_in_an_environment(machine, each) for each in directories):
        yield (*aside, *map(AppendToPath, directories))
    yield from filter(None, [aside])
    sources = dict.fromkeys(x.path for copy in copies for x in with_its_needs(simulation, copy))
    gone = {path_key(each.path) for each in aside}
    for home in _homes(simulation, failures):
        places = {x: os.path.join(home, os.path.basename(x)) for x in sources}
        taken = {x for x in places.values() if machine.fs.exists(x, follow=False) and path_key(x) not in gone}
        if new := [x for x, place in places.items() if place not in taken]:
            yield (*aside, CopyFiles(home, tuple(new)))
    for toolkit in simulation.input.toolkits if leading(failures).outcome.package else ():
        if "site-packages" not in toolkit.root and set(directories) <= set(dll_dirs(machine, toolkit.root)):
            yield (SetVariable("CUDA_PATH", toolkit.root),)  # some packages add its directories
    if not is_vc_runtime(search.name):
        yield (*aside, *(PrependPathEntry("PATH", each) for each in reversed(directories)))


def _set_aside(machine: Machine, failures: Sequence[FailedSearch]) -> tuple[SetAside, ...]:
    """Return edits that rename wrong DLLs next to the binary that loads them, which take precedence."""
    own = (RuleKind.PROGRAM_DIR, RuleKind.DLL_DIR)
    searches = (each.search for each in failures)
    ends = (x.steps[-1] for x in searches if (x.found or x.obstacle) and not x.earlier)
    paths = (step.path for step in ends if step.path and step.rule.kind in own)
    free = dict.fromkeys(x for x in paths if _is_user_writable(machine, x) and "site-packages" not in x)
    return tuple(SetAside(path) for path in free if not machine.fs.exists(f"{path}.old", follow=False))


def _homes(simulation: Simulation, failures: Sequence[FailedSearch]) -> Iterator[str]:
    """Yield the directories into which a copy might go: that of the program, or those of a package."""
    outcome, search = leading(failures)
    machine, root, wheel = simulation.machine, outcome.resolution.root, simulation.build.wheel
    if outcome.stage == "install":  # the package's own directory does not exist yet
        users = [wheel.interpreter] if wheel and wheel.interpreter else []
    elif outcome.package:
        users = [each.path for each in (root, search.requester) if not each.is_program]
    else:
        first = next((x.path for x in search.steps if x.rule.kind is RuleKind.PROGRAM_DIR), None)
        users = [] if root.planned else [root.path if simulation.input.python else first or root.path]
    directories = dict.fromkeys(map(os.path.dirname, users))
    return (each for each in directories if machine.fs.is_dir(each) and _is_user_writable(machine, each))


def _is_user_writable(machine: Machine, path: str) -> bool:
    """Return whether a path lies outside the directories that only an administrator may write to."""
    closed = [system_dirs(machine)[-1], program_files(machine), *machine.entries("ProgramFiles(x86)")]
    closed += machine.entries("ProgramData")
    return not f"{path_key(path)}{os.sep}".startswith(tuple(f"{path_key(each)}{os.sep}" for each in closed))


def _is_in_an_environment(machine: Machine, directory: str) -> bool:
    prefix = directory.partition(f"{os.sep}Library")[0]
    return "site-packages" in directory or machine.fs.is_dir(f"{prefix}/conda-meta")


def installs(simulation: Simulation, imports: Imports, failures: Sequence[FailedSearch]) -> Iterator[Remedy]:
    """Yield remedies that install NVIDIA's wheels for these DLLs: alone, then with a copy or a PATH entry."""
    site, places = imports.python.site, dict[tuple[str, str], list[str]]()
    for failure in failures:
        name, major = failure.search.name, cuda_major(imports, failure)
        wheel, series = catalog.wheel_of(name, major), catalog.wheel_series(name, major)
        if not (wheel and series) or wheel[0] in imports.packages or requirements_on(imports, wheel[0]):
            return
        names = [name, *([name.replace("cublas", "cublasLt")] if catalog.stem(name) == "cublas" else [])]
        directory = f"{site}/{catalog.dll_dir_of_wheel(name, major)}"
        places.setdefault((wheel[0], series), []).extend(os.path.normpath(f"{directory}/{x}") for x in names)
    changes = [install(imports, name, f"{series}.*", brings=own) for (name, series), own in places.items()]
    paths = tuple(dict.fromkeys(path for each in changes for path in each.libraries))
    yield tuple(changes)
    if all(catalog.stem(each) in _WHOLE_IN_ONE_WHEEL for each in paths):
        for home in _homes(simulation, failures):
            targets = (os.path.join(home, os.path.basename(each)) for each in paths)
            if not any(simulation.machine.fs.exists(each, follow=False) for each in targets):
                yield (*changes, CopyFiles(home, paths))
    yield (
        *changes,
        *(PrependPathEntry("PATH", x) for x in reversed(dict.fromkeys(map(os.path.dirname, paths)))),
    )
