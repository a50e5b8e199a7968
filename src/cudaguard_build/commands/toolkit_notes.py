"""Reports the problems of a build that nobody asked about, as notes."""

from dataclasses import replace

from ..checks import CHECKS
from ..checks.helpers.severity import as_note
from ..errors import CannotCheck
from ..inputs.installed import InstalledToolkits
from ..inputs.model import TYPICAL_PROGRAM
from ..report import Finding, Report, Skipped
from ..settings import Settings
from ..simulate.result import Simulation
from ..simulator import Simulator
from .pipeline import report_on
from .torch_extension import check_extension

TYPICAL = "a typical CUDA project"


def toolkit_notes(
    installed: InstalledToolkits, simulation: Simulation, simulator: Simulator
) -> tuple[list[Finding], list[Skipped]]:
    """Return the notes and the skipped checks. No trial compile is run, as it would dominate the time."""
    notes = extension_notes(simulation, compiles=False)
    simulator = simulator.under(_without_driver(simulation.settings))
    try:
        if installed.compiler():
            check_input = installed.typical_build(installed.machine, trial="never")
            notes += _as_notes(report_on(TYPICAL, simulator.run(check_input), simulator, None))
    except CannotCheck as reason:
        return notes, [Skipped("link", str(reason))]
    return notes, []


def extension_notes(simulation: Simulation, *, compiles: bool) -> list[Finding]:
    machine, python = simulation.machine, simulation.input.python
    torch = simulation.imports.torch if simulation.imports else None
    if not (machine.platform.models_builds and torch and torch.cuda and simulation.input.toolkits):
        return []
    settings, is_trusted = _without_driver(simulation.settings), bool(python and python.is_trusted)
    try:
        return _as_notes(
            check_extension(machine, settings, torch, None, is_trusted=is_trusted, compiles=compiles)
        )
    except CannotCheck:
        return []  # the toolkit's own check fails in the same way, and reports it


def _without_driver(settings: Settings) -> Settings:
    reported_elsewhere = {code for code in CHECKS if code.startswith("driver-")} | {"not-checked"}
    return replace(settings, ignore=settings.ignore | reported_elsewhere, expect_cuda=False)


def _as_notes(report: Report) -> list[Finding]:
    prefix = f"for {report.subject}, "
    return [
        as_note(each if TYPICAL_PROGRAM in each.message else replace(each, message=prefix + each.message))
        for each in report.findings
        if each.severity != "note"
    ]
