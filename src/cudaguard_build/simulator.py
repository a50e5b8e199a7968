"""Runs the models over an input."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .coverage import Item, Weight
from .errors import CannotCheck
from .filesystem import Trees
from .formats.cuda import involves_cuda, needs_torch
from .formats.elf.binary import Binary
from .inputs.extension_sources import ExtensionProject
from .inputs.model import Build, CheckInput, Root
from .inputs.torch_build import CppExtension
from .machine.compiler_variables import steering_variables
from .machine.driver import Driver
from .machine.files import Disk, Files
from .machine.machine import Machine
from .machine.nvcc_config import NvccConfig
from .machine.nvcc_probe import NvccProbe
from .machine.rules import RuleKind
from .machine.trace import Search
from .machine.versions import Version, numbers
from .python_env.shadows import is_beyond_installers
from .settings import Settings
from .simulate import in_container
from .simulate.dll_steps import DllSteps
from .simulate.elf_steps import ElfSteps
from .simulate.hooks.torch import intact_libraries
from .simulate.imports import Importer
from .simulate.nvcc_on_first_use import nvcc_config
from .simulate.openers import OpenRoot
from .simulate.outcome import Outcome
from .simulate.refutation import withdraw
from .simulate.result import Simulation
from .simulate.wheel import damaged_members
from .trial.step import TrialStep

_LOST_WHEN_MOVED = (RuleKind.ASSUMED, RuleKind.PATH, RuleKind.WORKING_DIR)


class Simulator:
    """Simulates the inputs of one check, reading each file once.

    nvcc's probes go into `scratch`, and the results of trial builds are kept in the file `cache`.
    """

    def __init__(
        self, machine: Machine, settings: Settings, scratch: str | None = None, cache: str | None = None
    ) -> None:
        self.disk = Disk(machine)
        self.refuted: frozenset[object] = frozenset()  # so that the trial of a fix does not find them again
        self._settings = settings
        self._scratch = scratch
        self._steps = DllSteps() if machine.platform.binary_format == "PE" else ElfSteps(machine, self.disk)
        self._nvcc_probes: dict[object, NvccProbe] = {}
        self._trials = TrialStep(cache)

    def under(self, settings: Settings) -> "Simulator":
        """Return a simulator with other settings, which shares what this one has read."""
        twin = copy.copy(self)
        twin._settings = settings
        return twin

    def run(self, check_input: CheckInput) -> Simulation:
        machine, config = check_input.machine, check_input.nvcc_config
        if config and machine.fs.is_pending(config.nvcc or ""):  # a fix has yet to install the toolkit
            check_input = replace(check_input, build=Build(), nvcc_config=None)
        if check_input.python:
            check_input = replace(check_input, python=(python := check_input.python.on(machine)))
            if any(is_beyond_installers(python, each.name) for each in machine.package_changes):
                raise CannotCheck("Python would still import another copy of the package")
        simulation = Simulation(check_input, self.disk.of(machine), self._settings)
        simulation.find_driver = partial(self._any_driver, simulation)
        if check_input.nvcc_config:
            simulation.nvcc_probe = self._probe_nvcc(machine, check_input.nvcc_config)
        if check_input.build.targets or check_input.build.dll_targets:
            self._steps.simulate_targets(simulation)
        if self._settings.trial != "never" and machine.platform.models_builds:
            self._trials.add_to(simulation, self._steps.simulate_targets)
        damaged = (each for directory in check_input.named.directories for each in directory.damaged)
        simulation.damaged = {self.disk.real_path(each.path): each for each in damaged}
        for wheel in check_input.named.wheels:
            if system := wheel.other_system(machine.platform):
                reason = f"it is built for {system} and can only be checked there"
                simulation.skipped.append(Item("install", "file", wheel.name, reason, Weight.LOUD))
                continue
            with machine.timed(f"simulate {wheel.name}"):
                simulation.damaged |= damaged_members(self.disk, wheel)
                self._steps.simulate_wheel(simulation, wheel)
        if check_input.named.roots or check_input.python:
            with machine.timed("simulate file loads and imports"):
                self._simulate_files(simulation)
        self._find_driver(simulation)
        self._simulate_kernel_builds(simulation)
        withdraw(simulation, self.refuted)
        return simulation

    def find(self, machine: Machine, name: str, like: Binary | None = None) -> Search:
        """Return the loader's search on behalf of a program with no search path of its own."""
        return self._steps.find(machine, self.disk.of(machine), name, like)

    def _probe_nvcc(self, machine: Machine, config: NvccConfig) -> NvccProbe:
        if self._settings.trial == "never":
            config = replace(config, compiles=False)
        key = config, *steering_variables(machine)
        return self._nvcc_probes.setdefault(key, NvccProbe(config, machine, self._scratch))

    def _simulate_files(self, simulation: Simulation) -> None:
        machine, python, roots = simulation.machine, simulation.input.python, simulation.named.roots
        files = self._steps.files(simulation.disk, intact_libraries(python) if python else {})
        if python:
            process = self._steps.start_python(machine, files, python.program)
            importer = Importer(simulation.input, python, files, process)
            if simulation.input.covers_all_packages:
                importer.simulate_all()
                simulation.triton = self._steps.triton(machine, python, files)
            else:
                roots = tuple(_open_in_python(importer, files, roots))
            simulation.imports = importer.result
            simulation.outcomes += map(self._weighed, importer.result.outcomes)
            simulation.skipped += importer.result.skipped
        open_root = self._steps.opener(simulation, files)
        if simulation.named.directories and self._settings.runtime == "elsewhere":
            in_place = partial(_open_roots, replace(simulation, skipped=[]), roots, open_root)
            simulation.shipped = Trees(machine.fs, (each.path for each in simulation.named.directories))
            open_root = self._steps.opener(simulation, files, in_place)
        simulation.outcomes += _open_roots(simulation, roots, open_root)
        if container := simulation.input.container:
            simulation.outcomes = in_container.weighed(container, machine, simulation.outcomes, roots)

    def _simulate_kernel_builds(self, simulation: Simulation) -> None:
        imports, machine = simulation.imports, simulation.machine
        if not (imports and (torch := imports.torch) and torch.cuda):
            return
        for run in imports.runs:
            if run.package and (build := run.kernel_build):
                project, include = ExtensionProject(machine), imports.python.include
                rules = CppExtension(torch.directory, torch.version, torch.cuda, project, include)
                config = nvcc_config(machine, rules, build, simulation.gpus() or ())
                own = self.run(CheckInput(machine, nvcc_config=config, toolkits=simulation.input.toolkits))
                simulation.kernel_builds.append((run.package, build, own))

    def _weighed(self, outcome: Outcome) -> Outcome:
        """Return a package's load, with a doubt if the package remains usable when it fails."""
        if outcome.doubt or outcome.effect.is_error(self._settings.expect_cuda):
            return outcome
        return replace(outcome, doubt="it is loaded on first use, so the import itself works")

    def _find_driver(self, simulation: Simulation) -> None:
        """Record the driver that each load gets, or else the one that any program would get."""
        check_input = simulation.input
        is_whole_environment = check_input.python and not check_input.is_about_files
        if not (check_input.is_whole_machine or is_whole_environment or simulation.uses_cuda()):
            return
        has_no_load = simulation.has_given_up("link") or simulation.has_given_up("load")
        is_replaced = self._settings.target_driver and not check_input.container  # an image may bring its own
        if is_replaced or (has_no_load and not check_input.python):
            return
        machine, drivers = simulation.machine, dict[str, Driver]()
        name, loads = machine.platform.driver_library, [x for x in simulation.outcomes if x.stage != "link"]
        by_file: dict[object, Driver] = {}  # many users share one, which then is examined once
        for outcome in (each for each in loads if not each.optional):
            user = outcome.package or outcome.resolution.root.title
            if user not in drivers and (
                search := outcome.resolution.search_for(name)
                or self._steps.driver_search(simulation, outcome, name)
            ):
                key = search.steps[-1][:2], search.rule.kind is RuleKind.PROGRAM_DIR and search.requester
                drivers[user] = by_file.setdefault(key, Driver(machine, simulation.disk, search))
        simulation.drivers = drivers
        if drivers:
            simulation.driver = min(drivers.values(), key=_worst_first)
        else:
            like = loads[0].resolution.root if loads else None
            simulation.driver = self._any_driver(simulation, like)

    def _any_driver(self, simulation: Simulation, like: Binary | None = None) -> Driver:
        machine = simulation.machine
        return Driver(machine, simulation.disk, self.find(machine, machine.platform.driver_library, like))


def _worst_first(driver: Driver) -> tuple[bool, bool, bool, Version]:
    return not driver.flaw, bool(driver.library), driver.is_the_hosts, numbers(driver.version or "")


def _open_roots(simulation: Simulation, roots: Sequence[Root], open_root: OpenRoot) -> list[Outcome]:
    """Return the loads of the named files, without those that have nothing to do with CUDA."""
    outcomes, unrelated = [], 0
    for root in roots:
        try:
            own = open_root(root)
        except CannotCheck as reason:
            weight = Weight.MINOR if root.only_if_cuda else Weight.LOUD
            simulation.skipped.append(Item("load", "file", root.path, str(reason), weight))
            continue
        if own and not _is_unrelated(simulation, root, own[0]):
            outcomes += own
        else:
            unrelated += 1
    if unrelated:
        remark = f"programs and libraries that do not use CUDA were not checked: {unrelated}"
        simulation.skipped.append(Item("load", "file", "", remark, Weight.MINOR, "unrelated"))
    return outcomes


def _open_in_python(importer: Importer, files: Files, roots: Sequence[Root]) -> list[Root]:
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


def _is_unrelated(simulation: Simulation, root: Root, outcome: Outcome) -> bool:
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
    """Return whether a load involves CUDA, or lacks a library named after it, such as libggml-cuda.so."""
    resolution = outcome.resolution
    lacks_cuda = any("cuda" in search.name.lower() for search in resolution.failed)
    return lacks_cuda or any(involves_cuda(x) or simulation.release_of(x) for x in resolution.binaries())
