"""Finds the copy of a library that a search should have ended at."""

import os
from collections.abc import Callable, Iterator

from ... import catalog
from ...formats.cuda import is_stub
from ...formats.elf.binary import Binary
from ...machine.trace import Search
from ...simulate.result import Simulation

# A directory with one of these serves a whole system or environment: on a RUNPATH it could displace much.
_SIGNS_OF_A_SHARED_DIR = ("libc.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libgomp.so.1", "libz.so.1")
_MOST_COPIES = 16  # of one name in the probed directories; trying all for each would take quadratic time


def good_copy(
    simulation: Simulation, search: Search, suits: Callable[[Binary], bool] = bool
) -> Binary | None:
    """Return a real library of the name sought, other than the one that was found."""
    linked = search.requester.linked_against.get(search.name)
    if linked and linked.planned:
        return linked
    for directory in _directories(simulation, search, linked):
        copy = simulation.disk.read(os.path.join(simulation.machine.fs.tidy(directory), search.name))
        if (
            isinstance(copy, Binary)
            and not copy.planned
            and copy.arch == search.requester.arch
            and not (search.found and copy.is_same_file(search.found))
            and (search.direct or (copy.soname in (None, search.name) and not is_stub(copy)))
            and not (
                simulation.build.wheel and not search.direct and simulation.build.wheel.vanishes(copy.path)
            )
            and suits(copy)
        ):
            return copy
    return None


def versioned_copy(simulation: Simulation, search: Search) -> str | None:
    """Return a CUDA library that a -l option passes over, because it lacks the link without a version."""
    if not (search.direct and catalog.is_cuda_library(search.name)) or catalog.is_driver_library(search.name):
        return None
    sought = (step.path for step in search.steps if step.path and step.path.endswith(".so"))
    for path in (
        x
        for each in sought
        for x in simulation.machine.fs.glob(os.path.dirname(each), f"{os.path.basename(each)}.[0-9]*")
    ):
        copy = simulation.disk.read(path)
        if isinstance(copy, Binary) and copy.arch == search.requester.arch:
            return simulation.machine.fs.tidy(path)
    return None


def _directories(simulation: Simulation, search: Search, linked: Binary | None) -> Iterator[str]:
    if linked:
        named, real = os.path.dirname(linked.path), os.path.dirname(simulation.disk.real_path(linked.path))
        is_shared = any(
            simulation.machine.fs.exists(os.path.join(named, sign)) for sign in _SIGNS_OF_A_SHARED_DIR
        )
        will_go = named.startswith(f"{simulation.build.directory}/")
        yield from (real, named) if is_shared or will_go or ".." in named else (named, real)
    yield from (os.path.dirname(candidate.path) for candidate in search.untried if candidate.path)
    if not search.requester.planned:
        own = os.path.dirname(simulation.disk.real_path(search.requester.path))
        yield own
        yield from (os.path.normpath(f"{own}/../{name}") for name in ("lib", "lib64"))
        yield from simulation.homes.get(search.name, ())[:_MOST_COPIES]
        site, marker, _ = own.rpartition("/nvidia/")
        yield from simulation.machine.fs.glob(site, "nvidia/*/lib") if marker else ()
    for site in (
        simulation.input.python.path if simulation.input.python and not search.requester.planned else ()
    ):
        yield from simulation.machine.fs.glob(site, "nvidia/*/lib")
    if wheel := simulation.build.wheel:
        yield from simulation.machine.fs.glob(wheel.site, "nvidia/*/lib")
    for toolkit in simulation.input.toolkits:
        yield from toolkit.library_dirs
        yield from (f"{directory}/stubs" for directory in toolkit.library_dirs)
    machine = simulation.machine
    yield from (machine.absolute(entry) for entry in machine.entries("LIBRARY_PATH"))
