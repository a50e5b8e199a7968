"""Decides whether a moved program is certain to miss a library, or the other machine may supply it."""

import os
import re
from collections.abc import Iterator

from ... import catalog
from ...formats.elf.binary import Binary
from ...formats.pe.file import PeFile
from ...machine.machine import Machine
from ...machine.trace import Search
from ...platforms.windows.system_dlls import is_vc_runtime
from ...simulate.result import Simulation
from ...simulate.shipping import family, is_private

# Software is installed here, so the other machine may have the same path.
_INSTALL_PREFIXES = ("/opt/", "/usr/local/")
# These come with a language runtime, the Visual C++ redistributable or a graphics driver.
_RUNTIME_DLL = re.compile(r"(python|vcomp|concrt|vccorlib|mfc|libomp|jvm|opencl|vulkan)")
_SYSTEM_DIRECTORIES = ("/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64")


def _searches_at_start(simulation: Simulation) -> set[Search]:
    """Return the searches of programs and backends. The program that loads a library may meet its needs."""
    opened = {root.path for root in simulation.named.roots if root.opened_by}
    loads = (each.resolution for each in simulation.outcomes if not (each.doubt or each.optional))
    return {x for each in loads if each.root.is_program or each.root.path in opened for x in each.searches}


class LostLibraries:
    """Rates the searches that fail once the shipped directories are moved."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._at_start = _searches_at_start(simulation)
        self._families = set(map(family, simulation.homes))

    def is_certain(self, search: Search) -> bool:
        if search not in self._at_start or catalog.is_cuda_library(search.name):
            return False
        if isinstance(search.requester, PeFile):
            return not _comes_from_an_installer(search)
        machine, entries = self._simulation.machine, list(self._recorded_entries(search))
        if not search.found:  # with no search path at all, it was linked to be found on the system
            is_own = any(entries) and is_private(search.name, self._families)
            return is_own and not _may_appear(machine, entries)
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
        is_started_at_home = "" in entries and home == machine.fs.resolve(machine.cwd)
        return not (is_staged or is_started_at_home or _may_appear(machine, entries))

    def _recorded_entries(self, search: Search) -> Iterator[str]:
        """Yield the entries of the search paths along a chain, as the files on disk have them."""
        for each in search.chain:
            if isinstance(binary := self._simulation.disk.read(each.path), Binary):
                recorded = binary.runpath or binary.rpath
                entries = recorded.split(":") if recorded else []
                yield from (os.path.normpath(x) if x.startswith("/") else x for x in entries)


def _may_appear(machine: Machine, entries: list[str]) -> bool:
    """Return whether a search path names an install directory that only the other machine has."""
    absent = (x for x in entries if x.startswith(_INSTALL_PREFIXES) and not machine.fs.exists(x))
    return any("/cuda" not in each for each in absent)


def _comes_from_an_installer(search: Search) -> bool:
    """Return whether a DLL comes from an installer, which the other machine may have run too."""
    is_installed = search.found and f"{os.sep}program files" in search.found.path.lower()
    return bool(is_installed or is_vc_runtime(search.name) or _RUNTIME_DLL.match(search.name.lower()))
