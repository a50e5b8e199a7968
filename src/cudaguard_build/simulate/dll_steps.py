"""The steps of a simulation that depend on the DLL loader."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from .. import catalog
from ..errors import CannotCheck
from ..formats.elf.binary import Binary
from ..inputs.model import Root
from ..inputs.wheel import Wheel
from ..machine.files import Disk, Files
from ..machine.machine import Machine
from ..machine.trace import AnyProcess, Search
from ..platforms.windows.files import DllFiles
from ..platforms.windows.loader import DllProcess, Flags
from ..platforms.windows.system_dlls import system_dirs
from ..python_env.environment import Environment
from . import dll_build, dll_wheel
from .first_use import later_loads
from .openers import OpenRoot
from .outcome import Outcome
from .result import Simulation


class DllSteps:
    def files(self, disk: Disk, intact: Mapping[str, object] = {}) -> Files:
        return DllFiles(disk, intact=intact)

    def simulate_targets(self, simulation: Simulation) -> None:
        dll_build.simulate_targets(simulation, DllFiles(simulation.disk))

    def simulate_wheel(self, simulation: Simulation, wheel: Wheel) -> None:
        dll_wheel.simulate_wheel_file(simulation, DllFiles(simulation.disk), wheel)

    def start_python(self, machine: Machine, files: Files, path: str) -> AnyProcess:
        return dll_wheel.start_python(machine, files, path)

    def triton(self, machine: Machine, python: Environment, files: Files) -> None:
        return None

    def opener(
        self, simulation: Simulation, files: Files, in_place: Callable[[], list[Outcome]] | None = None
    ) -> OpenRoot:
        """Return the function that opens a named file. Moving its directory does not affect the search."""
        return partial(_open, simulation.machine, files)

    def find(self, machine: Machine, disk: Disk, name: str, like: Binary | None) -> Search:
        program = _program_in(os.path.join(system_dirs(machine)[0], "(anywhere)"), machine.arch)
        search = DllProcess(machine, DllFiles(disk), program).find(name, program)
        return replace(search, steps=search.steps[1:])  # without the made-up directory

    def driver_search(self, simulation: Simulation, outcome: Outcome, name: str) -> Search | None:
        """Return a program's search for the driver. A copy beside it would come before System32's."""
        root = outcome.resolution.root
        if outcome.package or not root.is_program:
            return None
        process = DllProcess(simulation.machine, DllFiles(simulation.disk), replace(root, needed=()))
        return process.find(name, root)


def _program_in(directory: str, arch: str) -> Binary:
    """Return a stand-in for an unknown program."""
    return Binary(os.path.join(directory, "program.exe"), arch, is_program=True)


def _open(machine: Machine, files: Files, root: Root) -> list[Outcome]:
    """Start a program or open a DLL, and then the libraries that it loads on first use."""
    binary, opener = files.open(root.path), files.open(root.opened_by) if root.opened_by else None
    if not isinstance(binary, Binary):
        raise CannotCheck("it no longer exists")
    if root.only_if_cuda and binary.arch == "x86":  # an installer, or a .NET assembly
        return []
    if binary.arch not in ("x86_64", machine.arch):
        raise CannotCheck(f"it is built for {binary.arch}, and only {machine.arch} programs are checked")
    if binary.is_program:
        process = DllProcess(machine, files, binary)
        outcome = Outcome("load", process.started)
    else:
        program = (
            opener if isinstance(opener, Binary) else _program_in(os.path.dirname(root.path), binary.arch)
        )
        pythons = (name for name in binary.needed if re.fullmatch(r"python3\w*\.dll", name.lower()))
        process = DllProcess(machine, files, program, {x.lower(): Binary(x, binary.arch) for x in pythons})
        outcome = Outcome("load", process.dlopen(binary, flags=Flags.NONE))
        outcome = outcome if opener else _on_its_own(outcome)
    later = later_loads(process, [outcome])
    return [outcome, *(Outcome("load", each, doubt="it is loaded only on first use") for each in later)]


def _on_its_own(outcome: Outcome) -> Outcome:
    """Return the load of a DLL by an unknown program, with a doubt if it may work in the real one."""
    names = [search.name for search in outcome.resolution.failed if not search.obstacle]
    if names and not any(map(catalog.is_cuda_library, names)):
        doubt = "the program that loads it may already have loaded the missing library"
        return replace(outcome, doubt=doubt, optional=True)
    if outcome.resolution.root.path.lower().endswith(".pyd"):
        return replace(outcome, doubt="it is a Python module; use --python to check the import")
    return outcome
