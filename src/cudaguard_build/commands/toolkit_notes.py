"""Problems of a build that nobody asked about, told as notes."""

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
    """Return the notes, and why any could not be made. A trial compile would cost more than all the rest."""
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
    torch = simulation.imports.torch if simulation.imports else None
    if not simulation.machine.platform.models_builds or not (
        torch and torch.cuda and simulation.input.toolkits
    ):
        return []
    try:
        machine, settings = simulation.machine, _without_driver(simulation.settings)
        is_trusted = bool(simulation.input.python and simulation.input.python.is_trusted)
        return _as_notes(check_extension(machine, settings, torch, is_trusted=is_trusted, compiles=compiles))
    except CannotCheck:
        return []  # the toolkit's own check has the same obstacle, and tells of it


def _without_driver(settings: Settings) -> Settings:
    told_elsewhere = {code for code in CHECKS if code.startswith("driver-")} | {"not-checked"}
    return replace(settings, ignore=settings.ignore | told_elsewhere, expect_cuda=False)


def _as_notes(report: Report) -> list[Finding]:
    serious = (finding for finding in report.findings if finding.severity != "note")
    return [
        as_note(
            x if TYPICAL_PROGRAM in x.message else replace(x, message=f"for {report.subject}, {x.message}")
        )
        for x in serious
    ]
