"""Check that a directory will still find its libraries after it is moved."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import catalog
from ..filesystem import Trees
from ..formats.elf.binary import NOT_FOUND, Binary
from ..formats.pe.file import PeFile
from ..machine.rules import RuleKind
from ..machine.trace import Search
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.shipping import is_lacking, stays_behind
from .helpers.evidence import listed
from .helpers.lost_libraries import LostLibraries

CODE = "not-relocatable"
EXPLANATION = """\
A directory that will run elsewhere finds a library only where it was built.

CMake gives binaries a RUNPATH into the build directory. Copies stop working when that directory is gone, as
in the next stage of a Docker build. With `runtime = elsewhere`, `probe` ignores `LD_LIBRARY_PATH` and
recorded paths that would not survive the move.

Symlinks that are absolute or point outside the directory also break, and a bundled `libcuda.so.1` would hide
the target machine's driver. CUDA libraries outside the directory are only listed; copy them or install them
in the image.

This is an error if a program will not start. It is a warning if the target machine may provide the library: a
CUDA or system library, one under `/opt` or `/usr/local`, or one that only another library needs.

To fix it, give each file that needs the library a RUNPATH that starts with `$ORIGIN`. On Windows, copy DLLs
found through `PATH` next to the program.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not simulation.shipped:
        return
    libraries = LostLibraries(simulation)
    searches = (x for outcome in simulation.outcomes for x in outcome.resolution.searches)
    by_need: dict[object, tuple[bool, Search]] = {}
    for search in (x for x in searches if os.path.dirname(x.requester.path) in simulation.shipped):
        is_certain, need = libraries.is_certain(search), (search.requester.path, search.name)
        if is_certain or need not in by_need:
            by_need[need] = is_certain, search
    for problem in _check_searches(simulation, [x for is_certain, x in by_need.values() if is_certain]):
        yield replace(problem, finding=replace(problem.finding, severity="error"))
    yield from _check_searches(simulation, [x for is_certain, x in by_need.values() if not is_certain])
    yield from _check_bundled_driver(simulation)


def _check_searches(simulation: Simulation, searches: Sequence[Search]) -> Iterator[Problem]:
    """Yield a warning for each reason why some of these searches will fail."""
    if simulation.machine.platform.binary_format == "PE":
        yield from _check_dlls(searches)
        return
    shipped = simulation.shipped
    lost = [each for each in searches if each.found and each.rule.kind is RuleKind.ASSUMED]
    inside = [each for each in lost if _home(each) in shipped]
    if unnamed := [each for each in inside if each.found and each.found.title != each.name]:
        cause = Evidence("cause", "the directory contains the library, but not the symlink with that name")
        links = (["ln", "-sf", x.found.title, f"{_home(x)}/{x.name}"] for x in unnamed if x.found)
        yield _problem(unnamed, [cause], [" && ".join(dict.fromkeys(map(shlex.join, links)))])
    if unreached := [each for each in inside if each.found and each.found.title == each.name]:
        evidence = [Evidence("located in", _homes(unreached)), _search_path(simulation, unreached[0])]
        yield _problem(unreached, evidence, _origin_fixes(unreached))
    if outside := [x for x in lost if _home(x) not in shipped and not catalog.is_cuda_library(x.name)]:
        where = Evidence("located in", f"{_homes(outside)}, outside the directory")
        yield _problem(outside, [where], [_ship_too(outside)])
    if lacking := [each for each in searches if is_lacking(shipped, each)]:
        cause = Evidence("cause", "not found in the directory or on this machine's library search path")
        yield _problem(lacking, [cause], [_ship_too(lacking)])
    reached = (each for each in searches if each.rule.kind is not RuleKind.ASSUMED)
    if linked := [x for x in reached if x.found and stays_behind(shipped, x.found.path)]:
        yield _symlink_problem(shipped, linked)


def _check_dlls(searches: Sequence[Search]) -> Iterator[Problem]:
    """Yield a warning for the DLLs that are missing, or found only through this machine's PATH."""
    others = (x for x in searches if not (catalog.is_cuda_library(x.name) or x.obstacle))
    if lost := [x for x in others if not x.found or x.rule.kind in (RuleKind.PATH, RuleKind.WORKING_DIR)]:
        paths = {each.name: each.found.path for each in lost if each.found}
        evidence = [Evidence(name, f"currently loaded from {path}") for name, path in paths.items()]
        way = f"copy the missing DLLs into {os.path.dirname(lost[0].chain[0].path)}"
        yield _problem(lost, evidence[:3], [way])


def _symlink_problem(shipped: Trees, searches: Sequence[Search]) -> Problem:
    links = {os.path.normpath(x.found.path): shipped.fs.resolve(x.found.path) for x in searches if x.found}
    commands = (
        ["ln", "-sfr", real, link] if real in shipped else ["cp", "--remove-destination", real, link]
        for link, real in links.items()
    )
    link, real = next(iter(links.items()))
    cause = Evidence("cause", f"{link} is a symlink to {real} and will break when moved")
    return _problem(searches, [cause], [" && ".join(map(shlex.join, commands))])


def _check_bundled_driver(simulation: Simulation) -> Iterator[Problem]:
    """Yield a warning for a bundled driver. Forward-compatibility builds are meant to be bundled."""
    paths = (path for directory in simulation.named.directories for path in directory.binaries)
    copies = [x for x in paths if x.endswith("/libcuda.so.1") and "compat" not in x.rsplit("/", 2)[-2]]
    if copies:
        found = Finding(
            CODE,
            "warning",
            "run",
            "the directory contains libcuda.so.1, which must come from the target machine's driver",
            (Evidence("file", listed(copies)),),
            symptom="CUDA error 34, 35 or 803, if this copy is loaded instead of that machine's driver",
            alternatives=(f"exclude {listed(copies)} from the files that you ship",),
            libraries=("libcuda.so.1",),
        )
        yield Problem(found)


def _ship_too(lost: Sequence[Search]) -> str:
    return f"ship {listed(_names(lost))} too, and add a RUNPATH that starts with $ORIGIN"


def _homes(searches: Sequence[Search]) -> str:
    return listed(list(dict.fromkeys(map(_home, searches))))


def _home(search: Search) -> str:
    assert search.found
    return os.path.dirname(os.path.normpath(search.found.path))


def _names(searches: Sequence[Search]) -> list[str]:
    return list(dict.fromkeys(each.name for each in searches))


def _search_path(simulation: Simulation, search: Search) -> Evidence:
    user = simulation.disk.read(search.requester.path)  # with its whole search path
    if not isinstance(user, Binary) or not (user.runpath or user.rpath):
        return Evidence("cause", f"{search.requester.title} has no RUNPATH")
    recorded = f"RUNPATH {user.runpath}" if user.runpath else f"RPATH {user.rpath}"
    return Evidence("cause", f"{user.title} has {recorded}, which will not point to the new location")


def _problem(lost: Sequence[Search], evidence: list[Evidence], ways: list[str]) -> Problem:
    roots = list(dict.fromkeys(each.chain[0].title for each in lost))
    found = Finding(
        CODE,
        "warning",
        "run",
        f"once the directory is moved, {listed(roots)} will not find {listed(_names(lost))}",
        tuple(evidence),
        symptom=None if isinstance(lost[0].requester, PeFile) else f"{lost[0].name}: {NOT_FOUND}",
        alternatives=tuple(ways),
        libraries=tuple(_names(lost)),
        targets=tuple(roots),
    )
    return Problem(found)


def _origin_fixes(lost: Sequence[Search]) -> list[str]:
    """Return the commands that patch the existing files, and the CMake option for future builds."""
    paths: dict[str, dict[str, None]] = {}
    for each in lost:
        user = each.requester
        kept = filter(None, (user.runpath or user.rpath or "").split(":"))
        way = "$ORIGIN/" + os.path.relpath(_home(each), os.path.dirname(user.path))
        paths.setdefault(user.path, dict.fromkeys(kept))[way.removesuffix("/.")] = None
    # An RPATH must not become a RUNPATH, because the file's dependencies inherit it.
    inherited = {x.requester.path for x in lost if x.requester.rpath is not None and not x.requester.runpath}
    files: dict[tuple[str, ...], list[str]] = {}
    for path, entries in paths.items():
        force = ["--force-rpath"] if path in inherited else []
        files.setdefault(("patchelf", *force, "--set-rpath", ":".join(entries)), []).append(path)
    commands = (shlex.join([*command, *alike]) for command, alike in files.items())
    origins = dict.fromkeys(x for entries in paths.values() for x in entries if x.startswith("$"))
    option = shlex.quote("-DCMAKE_BUILD_RPATH=" + ";".join(origins))
    again = f"configure with {option} (for `cmake --install`, set CMAKE_INSTALL_RPATH) and rebuild"
    return [" && ".join(commands), again]
