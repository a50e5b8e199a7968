"""Tells a library that a moved program is sure to miss from one that the other machine may supply."""

import os
from collections.abc import Iterator

from ... import catalog
from ...formats.elf.binary import Binary
from ...machine.trace import Search
from ...simulate.result import Simulation
from ...simulate.shipping import family, is_private

# Software is installed here, so the other machine may have the same path.
_INSTALL_PREFIXES = ("/opt/", "/usr/local/")
_SYSTEM_DIRECTORIES = ("/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64")


def searches_at_start(simulation: Simulation) -> set[Search]:
    """Return the searches of programs and their backends. A library's unknown host may meet its needs."""
    opened = {root.path for root in simulation.input.roots if root.opened_by}
    loads = (each.resolution for each in simulation.outcomes if not (each.doubt or each.optional))
    return {x for each in loads if each.root.is_program or each.root.path in opened for x in each.searches}


class LostLibraries:
    """Rates the searches that fail once the shipped directories are moved."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._at_start = searches_at_start(simulation)
        self._families = set(map(family, simulation.homes))

    def is_certain(self, search: Search) -> bool:
        if search not in self._at_start or catalog.is_cuda_library(search.name):
            return False
        entries = list(self._recorded_entries(search))
        if not search.found:  # with no search path at all, it was linked to be found on the system
            return any(entries) and is_private(search.name, self._families) and not _may_appear(entries)
        real = self._simulation.disk.real_path(search.found.path)
        if real not in self._simulation.shipped:
            is_linked_here = os.path.dirname(search.found.path) in self._simulation.shipped
            is_own = is_linked_here or is_private(search.name, self._families)
            return is_own and not real.startswith(_INSTALL_PREFIXES)
        home = os.path.dirname(real)
        # A tree that is staged with DESTDIR, or is in its prefix already, works where it is meant to go.
        is_staged = any(
            each.startswith("/")
            and home.endswith(each)
            and (home != each or each.startswith(_INSTALL_PREFIXES))
            for each in (*entries, *_SYSTEM_DIRECTORIES)
        )
        # An empty entry, as CMake leaves, is the working directory: an image's WORKDIR keeps it working.
        is_started_at_home = "" in entries and home == os.path.realpath(self._simulation.input.machine.cwd)
        return not (is_staged or is_started_at_home or _may_appear(entries))

    def _recorded_entries(self, search: Search) -> Iterator[str]:
        """Yield the entries of the search paths along a chain, as the files on disk have them."""
        for each in search.chain:
            if isinstance(binary := self._simulation.disk.read(each.path), Binary):
                recorded = binary.runpath or binary.rpath
                entries = recorded.split(":") if recorded else []
                yield from (os.path.normpath(x) if x.startswith("/") else x for x in entries)


def _may_appear(entries: list[str]) -> bool:
    """Return whether a search path names an install directory that only the other machine has."""
    absent = (x for x in entries if x.startswith(_INSTALL_PREFIXES) and not os.path.exists(x))
    return any("/cuda" not in each for each in absent)
