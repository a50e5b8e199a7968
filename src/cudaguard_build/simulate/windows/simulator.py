"""The steps of a simulation that differ on Windows."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ... import catalog
from ...coverage import Item, Weight
from ...directories import Trees
from ...edits import ChangePackage, CopyFiles, SetAside
from ...errors import CannotCheck
from ...formats.elf.binary import Binary
from ...inputs.model import CheckInput, Root
from ...inputs.wheel import Wheel
from ...machine.driver import NAME, Driver
from ...machine.files import Disk
from ...machine.machine import Machine
from ...machine.trace import Search
from ...native import native_arch
from ...platforms.windows.driver import WindowsDriver
from ...platforms.windows.files import DllFiles, path_key
from ...platforms.windows.loader import DllProcess, Flags
from ...platforms.windows.system_dlls import system_dirs
from ...simulator import Simulator, is_unrelated, open_in_python, unrelated_item
from ..dll_build import simulate_targets
from ..dll_wheel import simulate_wheel_file
from ..find_driver import worst
from ..hooks.torch import intact_libraries
from ..outcome import Outcome
from ..result import Simulation
from .imports import DllImporter, start_python
from .later_loads import later_loads


class WindowsSimulator(Simulator):
    def find(self, machine: Machine, name: str, like: Binary | None = None) -> Search:
        program = _program_in(f"{system_dirs(machine)[0]}\\(anywhere)", native_arch())
        search = DllProcess(machine, DllFiles(self.disk), program).find(name, program)
        return replace(search, steps=search.steps[1:])  # without the made-up directory

    def _simulate_targets(self, simulation: Simulation) -> None:
        simulate_targets(simulation, _files_of(simulation.input, self.disk))

    def _simulate_wheel(self, simulation: Simulation, wheel: Wheel) -> None:
        simulate_wheel_file(simulation, _files_of(simulation.input, self.disk), wheel)

    def _simulate_files(self, simulation: Simulation) -> None:
        check_input = simulation.input
        files, roots = _files_of(check_input, self.disk), list(check_input.roots)
        if python := check_input.python:
            importer = DllImporter(
                check_input, files, start_python(check_input.machine, files, python.program)
            )
            roots = open_in_python(importer, files, roots)
            if not check_input.roots and not check_input.wheel_files:
                importer.simulate_all()
            self._add_imports(simulation, importer.result)
        if self._settings.runtime == "elsewhere":
            simulation.shipped = Trees(each.path for each in check_input.directories)
        simulation.outcomes += self._open_files(roots, files, simulation)

    def _open_files(
        self, roots: Sequence[Root], files: DllFiles, simulation: Simulation
    ) -> Iterator[Outcome]:
        unrelated = 0
        for root in roots:
            if root.only_if_cuda and getattr(files.open(root.path), "arch", None) == "x86":
                unrelated += 1  # an installer, or a .NET assembly
                continue
            try:
                outcomes = _open(simulation.input.machine, files, root)
            except CannotCheck as reason:
                weight = Weight.MINOR if root.only_if_cuda else Weight.LOUD
                simulation.skipped.append(Item("load", "file", root.path, str(reason), weight))
                continue
            if is_unrelated(simulation, root, outcomes[0]):
                unrelated += 1
            else:
                yield from outcomes
        simulation.skipped += [unrelated_item(unrelated)] if unrelated else []

    def _read_drivers(self, simulation: Simulation) -> None:
        """Record the driver that each program gets. A copy beside it would come before System32's."""
        machine, drivers = simulation.input.machine, dict[str, Driver]()
        for outcome in (each for each in simulation.outcomes if not each.optional):
            root, search = outcome.resolution.root, outcome.resolution.search_for(NAME)
            if not search and root.is_program and not outcome.package:
                search = DllProcess(machine, DllFiles(self.disk), replace(root, needed=())).find(NAME, root)
            if search:
                drivers.setdefault(outcome.package or root.title, WindowsDriver(machine, self.disk, search))
        simulation.drivers = drivers
        simulation.driver = worst(drivers) or WindowsDriver(machine, self.disk, self.find(machine, NAME))


def _program_in(directory: str, processor: str) -> Binary:
    """Return a stand-in for an unknown program."""
    return Binary(os.path.join(directory, "program.exe"), processor, is_program=True)


def _open(machine: Machine, files: DllFiles, root: Root) -> list[Outcome]:
    """Start a program or open a DLL, and then what that leaves for its first use."""
    binary, opener = files.open(root.path), files.open(root.opened_by) if root.opened_by else None
    if not isinstance(binary, Binary):
        raise CannotCheck("it no longer exists")
    if binary.arch not in ("x86_64", native_arch()):
        raise CannotCheck(f"it is built for {binary.arch}, and only {native_arch()} programs are checked")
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
    """Return the load of a DLL by an unknown program, weighed by whether the real one may fare better."""
    names = [search.name for search in outcome.resolution.failed if not search.obstacle]
    if names and not any(map(catalog.is_cuda_library, names)):
        return replace(
            outcome,
            doubt="the program that loads it may already have loaded the missing library",
            optional=True,
        )
    if outcome.resolution.root.path.lower().endswith(".pyd"):
        return replace(outcome, doubt="it is a Python module; use --python to check the import")
    return outcome


def _files_of(check_input: CheckInput, disk: Disk) -> DllFiles:
    """Return the files as they will stand after the fix that is on trial, if any."""
    changes, python = check_input.changes, check_input.python
    gone = {path_key(each.path) for each in changes if isinstance(each, SetAside)}
    files = DllFiles(
        disk,
        vanishes=(lambda path: path_key(path) in gone) if gone else None,
        intact=intact_libraries(python) if python else {},
    )
    for path in (path for each in changes if isinstance(each, ChangePackage) for path in each.libraries):
        files.plan(Binary(path, native_arch(), target=os.path.basename(path)))
    for copy in (each for each in changes if isinstance(each, CopyFiles)):
        for source in (each for each in map(files.open, copy.sources) if isinstance(each, Binary)):
            files.plan(replace(source, path=os.path.join(copy.directory, os.path.basename(source.path))))
    return files
