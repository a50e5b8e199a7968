"""The result of simulating an input, which the checks read."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .. import catalog
from ..coverage import Item
from ..filesystem import Trees
from ..formats.cuda import involves_cuda
from ..formats.elf.binary import BadFile, Binary
from ..inputs.model import Build, CheckInput, NamedFiles, Target
from ..machine.ask_driver import Answer
from ..machine.driver import Driver
from ..machine.files import Disk
from ..machine.gpus import installed_gpus
from ..machine.host_compiler import HostCompiler
from ..machine.machine import Machine
from ..machine.nvcc_probe import NvccProbe
from ..machine.trace import Search
from ..machine.versions import Version
from ..report import Stage
from ..settings import Settings
from .hooks.triton import Triton
from .imports import Imports
from .interpreter import KernelBuild
from .link_plan import PlannedTarget
from .outcome import Outcome
from .problem import Problem
from .trial_result import Trial


class LoadedAddOn(NamedTuple):
    """A library such as NCCL or cuDNN, which brings a cudart of its own into a process."""

    user: str  # the target, file or package that loads it
    library: Binary
    major: int


@dataclass
class Simulation:
    input: CheckInput
    disk: Disk
    settings: Settings
    nvcc_probe: NvccProbe | None = None
    planned: Mapping[str, PlannedTarget] = field(default_factory=dict)  # by target name
    outcomes: list[Outcome] = field(default_factory=list)
    in_new_shell: list[Outcome] = field(default_factory=list)  # the loads without LD_LIBRARY_PATH
    skipped: list[Item] = field(default_factory=list)  # what a step has given up on, with its reason
    driver: Driver | None = None  # None if this machine's driver is not checked
    find_driver: Callable[[], Driver | None] = lambda: None  # the one that any program would get
    drivers: Mapping[str, Driver] = field(default_factory=dict)  # by user; `driver` is the worst of them
    driver_answer: Answer | None = None  # under --confirm
    shipped: Trees = field(default_factory=Trees)  # the directories, if they were loaded as if moved
    damaged: dict[str, BadFile] = field(default_factory=dict)  # by real path, or by place in a wheel
    unsupplied: set[Search] = field(default_factory=set)  # a wheel's needs that no dependency can meet
    refuted: frozenset[object] = frozenset()  # the keys of predictions that --confirm has disproved
    imports: Imports | None = None
    # Each package that runs nvcc on first use, with the simulation of that build.
    kernel_builds: list[tuple[str, KernelBuild, "Simulation"]] = field(default_factory=list)
    triton: Triton | None = None
    trial: Trial | None = None

    @property
    def machine(self) -> Machine:
        return self.input.machine

    @property
    def build(self) -> Build:
        return self.input.build

    @property
    def named(self) -> NamedFiles:
        return self.input.named

    def compiler(self, name: str) -> HostCompiler:
        """Return the facts about a C++ compiler, which is asked once."""
        key = HostCompiler, name, self.machine.which(name)
        compiler: HostCompiler = self.machine.answers.setdefault(key, HostCompiler(self.machine, name))
        return compiler

    def reported(self, code: str) -> Iterator[Problem]:
        """Yield what the package hooks have found under a code."""
        runs = self.imports.runs if self.imports else ()
        return (each for run in runs for each in run.problems if each.finding.code == code)

    @property
    def compile_error(self) -> str:
        """nvcc's error in its own or the system's headers, if no flag or variable is the cause."""
        failures = self.trial.compile_failures if self.trial else ()
        if any(each.culprit for each in failures):
            return ""
        general = (each.output for each in failures if not (each.missing_header or each.doubt))
        return (self.nvcc_probe and self.nvcc_probe.compile_error) or next(general, "")

    @cached_property
    def homes(self) -> Mapping[str, list[str]]:
        """By file name, the places in the image or the named directories that hold a program or library."""
        if self.input.container:
            return self.input.container.homes
        homes: dict[str, list[str]] = {}
        for path in (path for each in self.named.directories for path in each.binaries):
            directory, name = os.path.split(path)
            homes.setdefault(name, []).append(directory)
        return homes

    def tried(self) -> list[Stage]:
        """Return the stages that the real compiler or linker has gone through."""
        probe = self.nvcc_probe
        if self.trial or not (probe and probe.toolkit and probe.nvcc_config.compiles):
            return self.trial.passed if self.trial else []
        return [] if probe.compile_error or probe.nvcc_config.targets else ["compile"]

    def ends_at_damage(self, search: Search) -> bool:
        """Return whether a search fails at a file in `damaged`."""
        return bool(search.obstacle and self.disk.real_path(search.obstacle.path) in self.damaged)

    def target_of(self, binary: Binary) -> Target | None:
        planned = self.planned.get(binary.target or "")
        return planned.target if planned else None

    def has_given_up(self, stage: Stage) -> bool:
        """Return whether a whole stage could not be simulated."""
        return any(item.stage == stage and not (item.name or item.code) for item in self.skipped)

    def release_of(self, binary: Binary) -> Version:
        """Return the CUDA release that a file was built for, or its major, or nothing."""
        return self.disk.cuda_release(binary)

    def uses_cuda(self) -> bool:
        binaries = {binary for each in self.outcomes for binary in each.resolution.binaries()}
        is_planned = bool(self.build.dll_targets) or any(each.has_cuda for each in self.planned.values())
        return is_planned or any(map(involves_cuda, binaries)) or any(map(self.release_of, binaries))

    def gpus(self) -> tuple[int, ...] | None:
        """Return the architectures that the result has to run on, where any are known."""
        if self.settings.target_arch or self.settings.runtime == "elsewhere":
            return self.settings.target_arch
        return installed_gpus(self.machine)

    def driver_runs(self, major: int, user: str = "") -> bool:
        """Return whether the driver that is checked is new enough for a CUDA major, as far as is known."""
        if self.settings.target_driver:
            return self.machine.platform.driver_runs(self.driver_version(user) or "", major)
        driver = self.drivers.get(user, self.driver)
        return not driver or driver.runs(major)

    def driver_version(self, user: str = "") -> str | None:
        """Return the version of the libcuda that will be loaded, which in an image may not be the host's."""
        driver = self.drivers.get(user, self.driver)
        return (driver and driver.version) or self.settings.target_driver

    def majors(self) -> Iterator[tuple[str, int]]:
        """Yield each target, file or package with the CUDA majors that it needs. Its own comes last."""
        yield from ((each.user, each.major) for each in self.add_ons())
        yield from self.own_majors()

    def add_ons(self) -> Iterator[LoadedAddOn]:
        """Yield each add-on library that is loaded, and whose CUDA major can be read."""
        for user, outcome in self._loads():
            for binary in outcome.resolution.binaries():
                if major := self.disk.add_on_major(binary):
                    yield LoadedAddOn(user, binary, major)

    def own_majors(self) -> Iterator[tuple[str, int]]:
        """Yield each target, file or package with its CUDA major, apart from add-ons; the lower of two."""
        nvcc = self.build.compiler
        for name, planned in self.planned.items():
            if nvcc and nvcc.version and any(each.language == "CUDA" for each in planned.target.sources):
                yield name, nvcc.version[0]
        yield from ((each.name, each.major) for each in self.build.dll_targets if each.major)
        yield from ((user, major) for user, outcome in self._loads() if (major := self._major_of(outcome)))
        for wheel in self.named.wheels:
            members = (self.disk.read(source) for _, source in wheel.files)
            if release := max((self.release_of(x) for x in members if isinstance(x, Binary)), default=()):
                yield wheel.name, release[0]

    def _loads(self) -> Iterator[tuple[str, Outcome]]:
        for outcome in self.outcomes:
            if outcome.stage != "link" and not (outcome.optional or outcome.is_for_another_torch):
                yield outcome.package or outcome.resolution.root.title, outcome

    def _major_of(self, outcome: Outcome) -> int | None:
        resolution = outcome.resolution
        names = [search.name for search in resolution.searches]
        names += [resolution.root.soname or ""] if outcome.package else []  # which opens it by its path
        majors = [min(each) for name in names if (each := catalog.majors(name))]
        if not (majors and outcome.package):  # a library with a static cudart may be of a newer one
            majors += [release[0] for each in resolution.binaries() if (release := self.release_of(each))]
        return max(majors, default=None)
