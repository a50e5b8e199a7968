"""The check of a build that is known by its commands."""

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
    read: Callable[[Machine], Listing]  # its commands under given variables
    read_all: Callable[[Machine], Listing] | None = (
        None  # with those that are up to date, if `read` omits them
    )
    is_running: bool = False  # under `run`, where it may go on, and where nobody has asked to start a program
    doubt: str | None = None
    machine_of_tools: Callable[[Machine], Machine] = lambda machine: (
        machine
    )  # where the build sets variables of its own


def check_commands(machine: Machine, settings: Settings, build: CommandBuild, listing: Listing) -> Report:
    """Check the build whose commands are in `listing`, and look for a fix. Raises CannotCheck."""

    first = replace(build_input(build.machine_of_tools(machine), listing, build.directory), doubt=build.doubt)

    def input_for(changed: Machine) -> CheckInput:
        after = build_input(build.machine_of_tools(changed), build.read(changed), build.directory)
        if not {each.name for each in after.skipped} <= {each.name for each in first.skipped}:
            raise CannotCheck("the fix would only hide a command from the check")
        # The compiler is asked for its own directories only once, before any fix.
        added = (
            x for x in after.machine.entries("LIBRARY_PATH") if x not in first.machine.entries("LIBRARY_PATH")
        )
        directories = tuple(f"-L{each}" for each in added)
        targets = (replace(x, libraries=(*x.libraries, *directories)) for x in after.build.targets)
        return replace(after, build=replace(after.build, targets=tuple(targets)), doubt=build.doubt)

    simulator = _Simulator(first.machine, settings, listing, build.is_running)
    simulation = simulator.run(first)
    report = report_on(build.subject, simulation, simulator, None)
    if all(each.severity == "note" for each in report.findings):
        return report

    def outputs(with_compiles: bool) -> Iterator[str]:
        goes_on = build.is_running and not report.failed
        yield from (each for each in _outputs(listing, with_compiles) if goes_on or os.path.exists(each))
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
    """Claims no more than the commands show. Unlike CMake, they do not make a program start in place."""

    def __init__(self, machine: Machine, settings: Settings, listing: Listing, is_running: bool) -> None:
        super().__init__(machine, settings)
        self._listing, self._is_running = listing, is_running
        self._handles_libraries = any(map(_HANDLES_LIBRARIES.search, listing.others))

    def run(self, check_input: CheckInput) -> Simulation:
        simulation = super().run(check_input)
        simulation.outcomes = list(map(self._as_far_as_known, simulation.outcomes))
        only_notes = {each.resolution.root.path for each in simulation.outcomes if each.optional}
        simulation.in_new_shell = [
            x for x in simulation.in_new_shell if x.resolution.root.path not in only_notes
        ]
        return simulation

    def _as_far_as_known(self, outcome: Outcome) -> Outcome:
        if outcome.doubt or outcome.is_acceptable:
            return outcome
        if self._handles_libraries:
            return replace(outcome, doubt="a build step copies or modifies libraries")
        if self._listing.may_get_files and any(each.direct for each in outcome.resolution.failed):
            return replace(outcome, doubt="an earlier build step may download or build the library")
        if outcome.stage != "load":
            return outcome
        # The project's own libraries are often found only once they are installed, or from one directory.
        failed = outcome.resolution.failed
        if failed and not any(
            catalog.is_cuda_library(each.name) and not catalog.is_driver_library(each.name) for each in failed
        ):
            return replace(outcome, optional=True)
        if self._is_running and outcome.resolution.root.path not in self._listing.started:
            return replace(
                outcome, doubt="the build does not run this file, so it may be run in a different environment"
            )
        return outcome
