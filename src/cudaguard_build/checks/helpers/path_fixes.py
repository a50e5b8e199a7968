"""The edits that might make searches end at a chosen copy. `fixes` finds out which of them work."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from ... import catalog
from ...edits import (
    AddLibrary,
    AddLinkDir,
    AddRpathLink,
    AddRunpath,
    DropPathEntry,
    LinkKind,
    PrependPathEntry,
    Remedy,
    RemoveFromImage,
    UseRpathTag,
)
from ...formats.elf.binary import Binary
from ...machine.driver import Driver
from ...machine.machine import Machine
from ...machine.rules import RuleKind
from ...machine.trace import Search
from ...simulate.result import Simulation
from .failed_searches import FailedSearch
from .image_advice import names_in_image

_LIBRARY = re.compile(r"lib.+\.so(\.|$)")


def ways_to_reach(
    simulation: Simulation, failures: Sequence[FailedSearch], copy: Binary | None
) -> tuple[Remedy, ...]:
    """Return remedies that lead the searches to `copy`, starting with those that change the binaries."""
    ways: list[Remedy] = []
    to_build = [failure for failure in failures if simulation.target_of(failure.outcome.resolution.root)]
    if copy and to_build:
        ways += _in_the_build(simulation, to_build, copy)
    ways.append(tuple(dict.fromkeys(_drop_the_winner(simulation, [failure.search for failure in failures]))))
    if copy and len(to_build) < len(failures):
        ways.append((put_first(simulation, copy),))
    return tuple(dict.fromkeys(filter(None, ways)))


def ways_to_driver(simulation: Simulation, driver: Driver, wanted: Sequence[Binary]) -> tuple[Remedy, ...]:
    """Return remedies that lead the loader to a driver, without recording its directory in a binary."""
    others: list[Remedy] = [(put_first(simulation, each),) for each in wanted]
    if simulation.input.container:  # hosts differ in where they mount the driver
        others = [tuple(map(RemoveFromImage, names_in_image(driver)))]
    return tuple(filter(None, [tuple(_drop_the_winner(simulation, [driver.search])), *others]))


def put_first(simulation: Simulation, library: Binary) -> PrependPathEntry:
    """Return the edit that puts a library's directory first on LD_LIBRARY_PATH."""
    machine, directory = simulation.machine, os.path.dirname(library.path)
    real_path = simulation.disk.real_path
    later = {real_path(machine.absolute(entry)) for entry in machine.entries("LD_LIBRARY_PATH")}
    supplied = {name for each in later - {real_path(directory)} for name in machine.fs.names(each)}
    others = _other_libraries(machine, directory, [catalog.stem(library.path)]) if supplied else ()
    return PrependPathEntry("LD_LIBRARY_PATH", directory, tuple(name for name in others if name in supplied))


def kinds_of(simulation: Simulation, binaries: Sequence[Binary]) -> list[LinkKind]:
    return list(dict.fromkeys(target.kind for each in binaries if (target := simulation.target_of(each))))


def _in_the_build(simulation: Simulation, failures: Sequence[FailedSearch], copy: Binary) -> Iterator[Remedy]:
    directory = os.path.dirname(copy.path)
    direct = kinds_of(simulation, [failure.search.requester for failure in failures if failure.search.direct])
    yield tuple(AddLinkDir(kind, directory) for kind in direct)
    loads = [failure.search for failure in failures if failure.outcome.stage != "link"]
    nearest = kinds_of(simulation, [[each for each in search.chain if each.planned][-1] for search in loads])
    runpath = tuple(AddRunpath(kind, directory) for kind in nearest)
    yield runpath
    linking = [failure.outcome.resolution.root for failure in failures if failure.outcome.stage == "link"]
    yield tuple(AddRpathLink(kind, directory) for kind in kinds_of(simulation, linking) if kind not in direct)
    rpath: Remedy = (*map(UseRpathTag, nearest), *runpath)
    yield rpath
    # A prebuilt library with a RUNPATH inherits no path, so its user has to load the copy for it.
    names = dict.fromkeys(search.name for search in loads if not search.requester.planned)
    first = [AddLibrary(kind, os.path.join(directory, name), keep=True) for kind in nearest for name in names]
    if first:
        yield (*runpath, *first)
        yield (*rpath, *first)


def _drop_the_winner(simulation: Simulation, searches: Sequence[Search]) -> Iterator[DropPathEntry]:
    machine, real_path = simulation.machine, simulation.disk.real_path
    stems = {catalog.stem(each.name) for each in searches}
    for search in searches:
        if (search.found or search.obstacle) and (variable := search.rule.variable):
            path = search.steps[-1].path or ""
            if search.rule.kind is RuleKind.LD_PRELOAD:
                entries = machine.env["LD_PRELOAD"].replace(":", " ").split()
                guilty = [each for each in entries if os.path.basename(each) == os.path.basename(path)]
            else:
                directory = real_path(os.path.dirname(path))
                entries = machine.entries(variable)
                # ld.so also splits at semicolons.
                entries += [part for each in entries if ";" in each for part in each.split(";")]
                guilty = [each for each in entries if real_path(machine.absolute(each)) == directory]
            for entry in guilty:
                others = _other_libraries(machine, machine.absolute(entry), stems)
                yield DropPathEntry(variable, entry, others)


def _other_libraries(machine: Machine, directory: str, stems: Collection[str]) -> tuple[str, ...]:
    """Return one name for each library in a directory, except `stems` and the toolkit's, which form a set."""
    names = {catalog.stem(x): x for x in reversed(machine.fs.names(directory)) if _LIBRARY.match(x)}
    others = (x for stem, x in names.items() if stem not in stems and not catalog.comes_with_toolkit(x))
    return tuple(sorted(others))
