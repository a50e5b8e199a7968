"""Finds the copy of a library that a search should have found."""

import os
from collections.abc import Callable, Iterator

from ... import catalog
from ...formats.cuda import is_stub
from ...formats.elf.binary import Binary
from ...machine.trace import Search
from ...simulate.result import Simulation

# A directory with one of these serves a whole system or environment. On a RUNPATH it may hide many libraries.
_SIGNS_OF_A_SHARED_DIR = ("libc.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libgomp.so.1", "libz.so.1")
_MAX_COPIES = 16  # of one name in the probed directories; trying all for each would take quadratic time


def good_copy(
    simulation: Simulation, search: Search, suits: Callable[[Binary], bool] = bool
) -> Binary | None:
    """Return a real library of the name sought, other than the one that was found."""
    linked = search.requester.linked_against.get(search.name)
    if linked and linked.planned:
        return linked
    wheel = simulation.build.wheel
    for directory in _directories(simulation, search, linked):
        copy = simulation.disk.read(os.path.join(simulation.machine.fs.tidy(directory), search.name))
        if (
            isinstance(copy, Binary)
            and not copy.planned
            and copy.arch == search.requester.arch
            and not (search.found and copy.is_same_file(search.found))
            and (search.direct or (copy.soname in (None, search.name) and not is_stub(copy)))
            and not (wheel and not search.direct and wheel.vanishes(copy.path))
            and suits(copy)
        ):
            return copy
    return None


def versioned_copy(simulation: Simulation, search: Search) -> str | None:
    """Return a CUDA library that a -l option misses because the unversioned symlink does not exist."""
    if not (search.direct and catalog.is_cuda_library(search.name)) or catalog.is_driver_library(search.name):
        return None
    fs = simulation.machine.fs
    for sought in (step.path for step in search.steps if step.path and step.path.endswith(".so")):
        for path in fs.glob(os.path.dirname(sought), f"{os.path.basename(sought)}.[0-9]*"):
            copy = simulation.disk.read(path)
            if isinstance(copy, Binary) and copy.arch == search.requester.arch:
                return fs.tidy(path)
    return None


def _directories(simulation: Simulation, search: Search, linked: Binary | None) -> Iterator[str]:
    machine, python = simulation.machine, simulation.input.python
    if linked:
        named, real = os.path.dirname(linked.path), os.path.dirname(simulation.disk.real_path(linked.path))
        is_shared = any(machine.fs.exists(os.path.join(named, sign)) for sign in _SIGNS_OF_A_SHARED_DIR)
        is_temporary = named.startswith(f"{simulation.build.directory}/")
        yield from (real, named) if is_shared or is_temporary or ".." in named else (named, real)
    yield from (os.path.dirname(candidate.path) for candidate in search.untried if candidate.path)
    if not search.requester.planned:
        own = os.path.dirname(simulation.disk.real_path(search.requester.path))
        yield own
        yield from (os.path.normpath(f"{own}/../{name}") for name in ("lib", "lib64"))
        yield from simulation.homes.get(search.name, ())[:_MAX_COPIES]
        site, marker, _ = own.rpartition("/nvidia/")
        yield from machine.fs.glob(site, "nvidia/*/lib") if marker else ()
        for site in python.path if python else ():
            yield from machine.fs.glob(site, "nvidia/*/lib")
    if wheel := simulation.build.wheel:
        yield from machine.fs.glob(wheel.site, "nvidia/*/lib")
    for toolkit in simulation.input.toolkits:
        yield from toolkit.library_dirs
        yield from (f"{directory}/stubs" for directory in toolkit.library_dirs)
    yield from map(machine.absolute, machine.entries("LIBRARY_PATH"))
