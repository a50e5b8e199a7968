"""From a scene to a report: survey, check, find the fix."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ..checks import find_faults, find_ignored_faults
from ..checks.helpers.protocol import Fault
from ..errors import obstacle
from ..host import Host
from ..inputs.model import CheckInput
from ..report import SEVERITIES, STAGES, Report, Skipped, Stage
from ..resolve.files import Disk
from ..settings import Settings
from ..simulate.result import Simulation
from ..simulate.simulator import Simulator

if TYPE_CHECKING:  # a healthy check does not need the fixes
    from ..fixes.search import FixBackend

_TRIED_STAGES: tuple[Stage, ...] = ("link", "load", "install")


def judge(
    subject: str,
    simulation: Simulation,
    simulator: Simulator,
    backend: "FixBackend | None",
    *,
    even_notes: bool = False,
) -> Report:
    faults = find_faults(simulation)
    report = _report(subject, simulation, faults)
    if not backend or not any(x.remedies and (even_notes or x.finding.severity != "note") for x in faults):
        return report
    from ..fixes.search import find_fix

    stages = tuple(stage for stage in _TRIED_STAGES if stage in simulation.checked)
    if any(fault.finding.stage == "compile" and fault.finding.severity != "note" for fault in faults):
        stages = ("compile", *stages)

    def faults_of(check_input: CheckInput) -> list[Fault]:
        trial = simulator.run(check_input)
        return [*find_faults(trial), *find_ignored_faults(trial)]

    try:
        fix = find_fix([*faults, *find_ignored_faults(simulation)], faults_of, backend, stages, even_notes)
    except (OSError, MemoryError) as error:
        return without_fix(report, obstacle(error) or str(error))
    return replace(report, fix=fix)


def without_fix(report: Report, reason: str) -> Report:
    """Return the report of a fault whose fix could not be tried."""
    return replace(report, skipped=(*report.skipped, Skipped("fix", reason)))


def not_checked(subject: str, reason: str, host: Host, settings: Settings) -> Report:
    simulation = Simulation(CheckInput(host, build_folder=subject, doubt=reason), Disk(), settings)
    return _report(subject, simulation, find_faults(simulation))


def _report(subject: str, simulation: Simulation, faults: list[Fault]) -> Report:
    settings = simulation.settings
    findings = sorted((fault.finding for fault in faults), key=lambda each: SEVERITIES.index(each.severity))
    failing = SEVERITIES[: SEVERITIES.index(settings.fail_on) + 1]
    checked, skipped = (
        [stage for stage in STAGES if stage in simulation.checked],
        [*simulation.gaps, *simulation.skipped],
    )
    if doubt := simulation.input.doubt:
        checked, skipped = [], [Skipped(stage, doubt) for stage in ("link", "load")]
    return Report(
        subject=subject,
        failed=settings.mode != "WARN" and any(finding.severity in failing for finding in findings),
        checked=tuple(checked),
        skipped=tuple(dict.fromkeys(skipped)),
        findings=tuple(findings),
    )
