"""The finding for a library outside the toolkit that a project looks for and does not find."""

import itertools
import os
from collections.abc import Iterator
from functools import partial

from ...edits import NameLibrary
from ...machine.add_ons import Copy, installed_copies
from ...machine.machine import Machine
from ...machine.nvcc_config import Lookup
from ...machine.nvcc_probe import NvccProbe
from ...report import Evidence, Finding
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from .evidence import listed
from .install_command import how_to_install_add_on

_MAX_TRIALS = 3  # each is a configure


class Lookups:
    """The failed searches of a project, each with the copies that are installed."""

    def __init__(self, simulation: Simulation, probe: NvccProbe) -> None:
        self._machine, self._toolkit = simulation.machine, probe.libraries
        self._major = self._toolkit.version[0] if self._toolkit and self._toolkit.version else None
        roots = [each.root for each in (self._toolkit, *simulation.input.toolkits) if each]
        self._copies = {
            each: installed_copies(self._machine, each.stem, self._major, (*each.hints, *roots))
            for each in probe.nvcc_config.cmake.lookups
        }
        self._usable = {
            lookup: [each for each in copies if each.fits(self._major) and _edit(self._machine, lookup, each)]
            for lookup, copies in self._copies.items()
        }
        self.absent = [lookup for lookup, copies in self._usable.items() if not copies]

    def not_found(self, code: str) -> Iterator[Problem]:
        """Yield one problem for the libraries that are installed where the project does not look."""
        usable = {lookup: copies for lookup, copies in self._usable.items() if copies}
        if not usable:
            return
        evidence = []
        for lookup, (best, *_) in usable.items():
            evidence += [_variables(lookup), _installed(best)]
            if best.include_directory in lookup.hints and not best.library.endswith(".so"):
                evidence.append(Evidence("cause", "find_library() does not match versioned file names"))
        modules = dict.fromkeys(each.module for copies in usable.values() for each in copies if each.module)
        found = Finding(
            code,
            "error",
            "compile",
            f"the project cannot find the installed {listed([each.title for each in usable])}",
            tuple(evidence),
            alternatives=tuple(f"module load {name}" for name in modules)[:2],
        )
        choices = itertools.islice(itertools.product(*usable.values()), _MAX_TRIALS)
        edits = (map(partial(_edit, self._machine), usable, each) for each in choices)
        yield Problem(found, tuple(tuple(filter(None, each)) for each in edits))

    def not_installed(self, code: str) -> Iterator[Problem]:
        """Yield a problem for each library of which no copy fits the build's CUDA major."""
        for lookup in self.absent:
            wanted = lookup.title + (f" for CUDA {self._major}" if self._major else "")
            evidence = [_variables(lookup), *map(_installed, self._copies[lookup][:3])]
            advice = "install it and configure again; cudaguard then prints the options to set"
            evidence.append(Evidence("next", advice))
            ways = tuple(how_to_install_add_on(self._machine, self._toolkit, lookup.stem))
            message = f"the project needs {wanted}, which is not installed in any searched directory"
            yield Problem(Finding(code, "error", "compile", message, tuple(evidence), alternatives=ways))


def _variables(lookup: Lookup) -> Evidence:
    return Evidence("NOTFOUND", listed([*(name for name, _ in lookup.libraries), *lookup.headers]))


def _installed(copy: Copy) -> Evidence:
    return Evidence("installed", copy.library + (f" (CUDA {copy.major})" if copy.major else ""))


def _edit(machine: Machine, lookup: Lookup, copy: Copy) -> NameLibrary | None:
    """Return the edit that gives a copy to the project, or None if it has none of the missing files."""
    files = [(variable, path) for variable, name in lookup.libraries if (path := _file(machine, copy, name))]
    if lookup.libraries and not files:
        return None
    switches = () if all(path.endswith(".a") for _, path in files) else lookup.switches
    first, *rest = *files, *((name, copy.include_directory) for name in lookup.headers), *switches
    return NameLibrary(*first, also=tuple(rest), title=lookup.title)


def _file(machine: Machine, copy: Copy, name: str) -> str | None:
    """Return a library beside a copy. Wheels lack archives, so a shared library may replace one."""
    matching = partial(machine.fs.glob, os.path.dirname(copy.library))
    archives = matching(f"lib{name}.a") if name.endswith("_static") else []
    return min(archives or matching(f"lib{name.removesuffix('_static')}.so*"), key=len, default=None)
