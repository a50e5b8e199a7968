"""Checks a build from its compile and link commands."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from .. import catalog
from ..builds.commands.build import build_input
from ..builds.commands.listing import Listing
from ..errors import CannotCheck
from ..fixes.for_commands import CommandsBackend
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..report import Report
from ..settings import Settings
from ..simulate.outcome import Outcome
from ..simulate.result import Simulation
from ..simulator import Simulator
from .pipeline import report_on

_HANDLES_LIBRARIES = re.compile(r"\b(patchelf|chrpath|ldconfig)\b|^(cp|ln|install) .*\blib(cu|nv|nccl|\*)")


class CommandBuild(NamedTuple):
    subject: str
    directory: str
    read: Callable[[Machine], Listing]  # lists its commands on a given machine
    read_all: Callable[[Machine], Listing] | None = None  # includes up-to-date commands, if `read` omits them
    is_running: bool = False  # under `run`: the build may continue, and nobody has asked to start a program
    doubt: str | None = None
    machine_of_tools: Callable[[Machine], Machine] = lambda machine: machine  # adds the build's own variables


def check_commands(machine: Machine, settings: Settings, build: CommandBuild, listing: Listing) -> Report:
    """Check the build whose commands are in `listing`, and look for a fix. Raises CannotCheck."""
    first = replace(build_input(build.machine_of_tools(machine), listing, build.directory), doubt=build.doubt)

    def input_for(changed: Machine) -> CheckInput:
        after = build_input(build.machine_of_tools(changed), build.read(changed), build.directory)
        if not {each.name for each in after.skipped} <= {each.name for each in first.skipped}:
            raise CannotCheck("the fix would only hide a command from the check")
        # The compiler is asked for its own directories only once, before any fix.
        known = first.machine.entries("LIBRARY_PATH")
        added = [f"-L{each}" for each in after.machine.entries("LIBRARY_PATH") if each not in known]
        targets = (replace(x, libraries=(*x.libraries, *added)) for x in after.build.targets)
        return replace(after.with_targets(targets), doubt=build.doubt)

    simulator = _Simulator(first.machine, settings, listing, build.is_running)
    simulation = simulator.run(first)
    report = report_on(build.subject, simulation, simulator, None)
    if all(each.severity == "note" for each in report.findings):
        return report

    def outputs(with_compiles: bool) -> Iterator[str]:
        continues = build.is_running and not report.failed
        yield from (each for each in _outputs(listing, with_compiles) if continues or os.path.exists(each))
        with suppress(CannotCheck):
            if with_compiles and build.read_all:
                yield from filter(os.path.exists, _outputs(build.read_all(machine), with_compiles))

    with closing(CommandsBackend(simulation.input, machine, input_for, outputs)) as backend:
        return report_on(build.subject, simulation, simulator, backend)


def _outputs(listing: Listing, with_compiles: bool) -> Iterator[str]:
    for call in (each for each in listing.calls if not each.is_optional):
        if call.action == "link" or (with_compiles and call.is_nvcc and call.output):
            yield from [call.output] if not call.output.startswith("/dev/") else []
        elif with_compiles and call.is_nvcc:
            yield from (call.object_of(path) for path, _ in call.sources)


class _Simulator(Simulator):
    """Softens what the commands cannot prove. Unlike CMake, they need not make a program run in place."""

    def __init__(self, machine: Machine, settings: Settings, listing: Listing, is_running: bool) -> None:
        super().__init__(machine, settings)
        self._listing, self._is_running = listing, is_running
        self._handles_libraries = any(map(_HANDLES_LIBRARIES.search, listing.others))

    def run(self, check_input: CheckInput) -> Simulation:
        simulation = super().run(check_input)
        simulation.outcomes = list(map(self._softened, simulation.outcomes))
        optional = {each.resolution.root.path for each in simulation.outcomes if each.optional}
        in_new_shell = simulation.in_new_shell
        simulation.in_new_shell = [each for each in in_new_shell if each.resolution.root.path not in optional]
        return simulation

    def _softened(self, outcome: Outcome) -> Outcome:
        if outcome.doubt or outcome.is_acceptable:
            return outcome
        if self._handles_libraries:
            return replace(outcome, doubt="a build step copies or modifies libraries")
        if self._listing.may_get_files and any(each.direct for each in outcome.resolution.failed):
            return replace(outcome, doubt="an earlier build step may download or build the library")
        if outcome.stage != "load":
            return outcome
        # The project's own libraries are often found only once they are installed, or from one directory.
        names = [each.name for each in outcome.resolution.failed]
        if names and not any(catalog.is_cuda_library(x) and not catalog.is_driver_library(x) for x in names):
            return replace(outcome, optional=True)
        if self._is_running and outcome.resolution.root.path not in self._listing.started:
            doubt = "the build does not run this file, so it may be run in a different environment"
            return replace(outcome, doubt=doubt)
        return outcome
