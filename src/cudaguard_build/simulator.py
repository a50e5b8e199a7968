"""Runs the models over an input."""

import copy
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from . import catalog
from .coverage import Item, Weight
from .directories import Trees
from .edits import ChangePackage, LinkWheels, MakeLink
from .errors import CannotCheck
from .formats.cuda import involves_cuda, needs_torch
from .formats.elf.binary import Binary
from .inputs.model import CheckInput, Root
from .inputs.wheel import Wheel
from .machine import driver
from .machine.compiler_variables import steering_variables
from .machine.files import Disk, Files
from .machine.machine import Machine
from .machine.nvcc_config import NvccProbe, Route
from .machine.rules import RuleKind
from .machine.trace import Search
from .native import IS_WINDOWS
from .platforms.linux.linker_query import LinkerQuery
from .platforms.linux.loader import Process
from .settings import Settings
from .simulate.build import simulate_build
from .simulate.find_driver import find_drivers, worst
from .simulate.hooks.torch import intact_libraries
from .simulate.hooks.triton import read_triton
from .simulate.imports import Importer, Imports
from .simulate.load import LoaderFor, Loads
from .simulate.openers import Openers
from .simulate.outcome import Outcome
from .simulate.refutation import withdraw
from .simulate.result import Simulation
from .simulate.shipping import moved_files, stand_ins
from .simulate.wheel import damaged_members, simulate_wheel_file
from .trial.step import TrialStep

_LOST_WHEN_MOVED = (RuleKind.ASSUMED, RuleKind.PATH, RuleKind.WORKING_DIR)


class Simulator:
    """Simulates the inputs of one check, reading each file once.

    nvcc's probes go into `scratch`, and the results of trial builds are kept in the file `cache`.
    """

    def __init__(
        self, machine: Machine, settings: Settings, scratch: str | None = None, cache: str | None = None
    ) -> None:
        self.disk = Disk()
        self.refuted: frozenset[object] = frozenset()  # so that the trial of a fix does not find them again
        self._settings = settings
        self._scratch = scratch
        self._linker_query = LinkerQuery(machine)
        self._loads = Loads(machine, self.disk)
        self._nvcc_probes: dict[object, NvccProbe] = {}
        self._trials = TrialStep(cache)

    def under(self, settings: Settings) -> "Simulator":
        """Return a simulator with other settings, which shares what this one has read."""
        twin = copy.copy(self)
        twin._settings = settings
        return twin

    def run(self, check_input: CheckInput) -> Simulation:
        simulation, timed = Simulation(check_input, self.disk, self._settings), check_input.machine.timed
        if check_input.nvcc_config:
            self._probe_nvcc(simulation)
        if check_input.targets or check_input.dll_targets:
            self._simulate_targets(simulation)
        if self._settings.trial != "never" and not IS_WINDOWS:
            self._trials.add_to(simulation, self._simulate_targets)
        damaged = (each for directory in check_input.directories for each in directory.damaged)
        simulation.damaged = {self.disk.real_path(each.path): each for each in damaged}
        for wheel in check_input.wheel_files:
            if system := wheel.other_system:
                reason = f"it is built for {system} and can only be checked there"
                simulation.skipped.append(Item("install", "file", wheel.name, reason, Weight.LOUD))
                continue
            with timed(f"simulate {wheel.name}"):
                simulation.damaged |= damaged_members(self.disk, wheel)
                self._simulate_wheel(simulation, wheel)
        if check_input.roots or check_input.python:
            with timed("simulate file loads and imports"):
                self._simulate_files(simulation)
        self._find_driver(simulation)
        withdraw(simulation, self.refuted)
        return simulation

    def find(self, machine: Machine, name: str, like: Binary | None = None) -> Search:
        """Return the loader's search on behalf of a program with no search path of its own."""
        arch = like.arch if like else os.uname().machine
        program = Binary("/", arch, is_program=True, interpreter=like.interpreter if like else None)
        return self._loads.loaders(machine, Files(self.disk))(program).search(name, (program,), program)

    def _simulate_targets(self, simulation: Simulation) -> None:
        check_input = simulation.input
        try:
            with check_input.machine.timed("simulating the linker and the loader"):
                simulate_build(simulation, self._linker_query, self._loads)
        except CannotCheck as reason:
            # A wrapper owes no answer to -###.
            is_wrapped = check_input.nvcc_config and Route.WRAPPER in check_input.nvcc_config.routes
            weight = Weight.ESSENTIAL if is_wrapped else Weight.LOUD
            simulation.skipped.append(Item("link", "build", "", str(reason), weight))

    def _simulate_wheel(self, simulation: Simulation, wheel: Wheel) -> None:
        simulate_wheel_file(simulation, wheel, self._loads)

    def _probe_nvcc(self, simulation: Simulation) -> None:
        nvcc_config, machine = simulation.input.nvcc_config, simulation.input.machine
        assert nvcc_config
        if self._settings.trial == "never":
            nvcc_config = replace(nvcc_config, compiles=False)
        key = nvcc_config, *steering_variables(machine)
        simulation.nvcc_probe = self._nvcc_probes.setdefault(
            key, NvccProbe(nvcc_config, machine, self._scratch)
        )

    def _simulate_files(self, simulation: Simulation) -> None:
        check_input = simulation.input
        files = _files_of(check_input, self.disk)
        loader_for = self._loads.loaders(check_input.machine, files)
        roots = list(check_input.roots)
        if check_input.python:
            program = files.open(check_input.python.program)
            if not isinstance(program, Binary) or not program.interpreter:
                raise CannotCheck(f"{check_input.python.program} is not a dynamically linked ELF program")
            importer = Importer(check_input, files, Process(loader_for(program), program))
            roots = open_in_python(importer, files, roots)
            if not check_input.roots and not check_input.wheel_files:
                importer.simulate_all()
                glibc = self._loads.glibc(os.uname().machine, None)
                simulation.triton = read_triton(check_input, files, glibc, self._linker_query)
            self._add_imports(simulation, importer.result)
        if check_input.directories and self._settings.runtime == "elsewhere":
            files, loader_for = self._as_moved(roots, files, loader_for, simulation)
        simulation.outcomes += self._open_roots(roots, files, loader_for, simulation)

    def _as_moved(
        self, roots: Sequence[Root], files: Files, loader_for: LoaderFor, simulation: Simulation
    ) -> tuple[Files, LoaderFor]:
        """Return the files and loaders of directories that are shipped, without this shell or the build."""
        check_input = simulation.input
        in_place = list(self._open_roots(roots, files, loader_for, replace(simulation, skipped=[])))
        paths = (path for each in check_input.directories for path in each.binaries)
        binaries = [each for path in paths if isinstance(each := self.disk.read(path), Binary)]
        simulation.shipped = Trees(each.path for each in check_input.directories)
        moved = moved_files(self.disk, simulation.shipped, binaries)
        machine = check_input.machine.changed({"LD_LIBRARY_PATH": None, "LD_PRELOAD": None})
        return moved, self._loads.loaders(machine, moved, stand_ins(binaries, in_place))

    def _add_imports(self, simulation: Simulation, imports: Imports) -> None:
        simulation.imports = imports
        simulation.outcomes += map(self._weighed, imports.outcomes)
        simulation.skipped += imports.skipped

    def _weighed(self, outcome: Outcome) -> Outcome:
        """Return a package's load, with a doubt if its failure leaves the package of some use."""
        if outcome.doubt or outcome.effect.is_error(self._settings.expect_cuda):
            return outcome
        return replace(outcome, doubt="it is loaded on first use, so the import itself works")

    def _open_roots(
        self, roots: Sequence[Root], files: Files, loader_for: LoaderFor, simulation: Simulation
    ) -> Iterator[Outcome]:
        binaries = {root.path: files.open(root.path) for root in roots}
        openers = Openers(each for each in binaries.values() if isinstance(each, Binary) and each.is_program)
        unrelated = 0
        for root in roots:
            binary, opener = binaries[root.path], root.opened_by and files.open(root.opened_by)
            assert isinstance(binary, Binary)
            try:
                if isinstance(opener, Binary):
                    outcome = Outcome("load", Process(loader_for(opener), opener).dlopen(binary))
                else:
                    outcome = self._loads.load(loader_for(binary), binary, openers.of(binary))
            except CannotCheck as reason:
                weight = Weight.MINOR if root.only_if_cuda else Weight.LOUD
                simulation.skipped.append(Item("load", "file", binary.path, str(reason), weight))
                continue
            failed = {search.name for search in outcome.resolution.failed}
            if is_unrelated(simulation, root, outcome):
                unrelated += 1
            elif failed and failed <= root.neighbours and not binary.is_program:
                yield replace(
                    outcome, doubt="the program that loads it may already have loaded the missing library"
                )
            else:
                yield outcome
        simulation.skipped += [unrelated_item(unrelated)] if unrelated else []

    def _find_driver(self, simulation: Simulation) -> None:
        """Record the drivers that the loads get, or with none the one that any program would."""
        check_input = simulation.input
        if not (
            check_input.is_whole_machine
            or (check_input.python and not check_input.roots)
            or simulation.uses_cuda()
        ):
            return
        has_no_load = simulation.has_given_up("link") or simulation.has_given_up("load")
        if self._settings.target_driver or (has_no_load and not check_input.python):
            return
        self._read_drivers(simulation)

    def _read_drivers(self, simulation: Simulation) -> None:
        machine = simulation.input.machine
        simulation.drivers = find_drivers(simulation, self._loads)
        roots = (each.resolution.root for each in simulation.outcomes if each.stage != "link")
        simulation.driver = worst(simulation.drivers) or driver.Driver(
            machine, self.disk, self.find(machine, driver.NAME, next(roots, None))
        )


def make_simulator(machine: Machine, settings: Settings, scratch: str | None = None) -> Simulator:
    """Return the simulator for this platform."""
    if IS_WINDOWS:
        from .simulate.windows.simulator import WindowsSimulator

        return WindowsSimulator(machine, settings, scratch)
    return Simulator(machine, settings, scratch)


def open_in_python(importer: Importer, files: Files, roots: Sequence[Root]) -> list[Root]:
    """Open the libraries among the roots as that interpreter would, and return the other roots."""
    others = []
    for root in roots:
        library = files.open(root.path)
        is_named = isinstance(library, Binary) and (not root.only_if_cuda or needs_torch(library))
        if isinstance(library, Binary) and is_named and not (library.is_program or root.opened_by):
            importer.simulate_file(library)
        else:
            others.append(root)
    return others


def unrelated_item(count: int) -> Item:
    remark = f"programs and libraries that do not use CUDA were not checked: {count}"
    return Item("load", "file", "", remark, Weight.MINOR, "unrelated")


def is_unrelated(simulation: Simulation, root: Root, outcome: Outcome) -> bool:
    """Return whether a file in a named directory is left out of the verdict."""
    if not root.only_if_cuda:
        return False
    resolution = outcome.resolution
    is_lost_when_moved = simulation.shipped and any(
        each.found and each.rule.kind in _LOST_WHEN_MOVED for each in resolution.searches
    )
    if root.must_start and (is_lost_when_moved or not resolution.works):
        return False
    return not _leads_to_cuda(simulation, outcome)


def _leads_to_cuda(simulation: Simulation, outcome: Outcome) -> bool:
    """Return whether a load involves CUDA, or misses a library whose name says so, as libggml-cuda.so."""
    is_named_so = any("cuda" in search.name.lower() for search in outcome.resolution.failed)
    return is_named_so or any(
        involves_cuda(x) or simulation.release_of(x) for x in outcome.resolution.binaries()
    )


def _files_of(check_input: CheckInput, disk: Disk) -> Files:
    """Return the files as they will stand after the fix that is on trial, if any."""
    links = {change.path: change.target for change in check_input.changes if isinstance(change, MakeLink)}
    python, gone = check_input.python, set(_uninstalled(check_input))
    files = Files(
        disk,
        links=links,
        vanishes=(lambda path: os.path.normpath(path) in gone) if gone else None,
        intact=intact_libraries(python) if python else {},
    )
    for change in check_input.changes:
        if isinstance(change, LinkWheels):
            files.plan(Binary(f"{change.root}/bin/nvcc", os.uname().machine, target="nvcc"), aliases=False)
        for path in change.libraries if isinstance(change, ChangePackage) else ():
            name = os.path.basename(path)
            files.plan(Binary(path, os.uname().machine, soname=name, target=name), aliases=False)
    return files


def _uninstalled(check_input: CheckInput) -> Iterator[str]:
    """Yield the toolkit's libraries that the fix on trial takes away. Others it removes only to put back."""
    for change in check_input.changes:
        if check_input.python and isinstance(change, ChangePackage) and not change.version:
            package = check_input.python.packages[change.name]
            yield from (f"{package.site}/{x}" for x in package.libraries if catalog.comes_with_toolkit(x))
