"""From a simulation to a report: run the checks, and find the fix."""

from dataclasses import replace

from ..checks import find_faults, find_ignored_faults
from ..checks.helpers.protocol import Fault
from ..checks.not_checked import CODE as NOT_CHECKED
from ..checks.not_checked import required_finding
from ..errors import CannotCheck, obstacle
from ..fixes.plan import FixPlan
from ..fixes.search import FixBackend, find_fix
from ..fixes.shell import spell
from ..host import Host
from ..inputs.model import CheckInput
from ..report import SEVERITIES, Report, Skipped, Stage
from ..resolve.files import Disk
from ..settings import Settings
from ..simulate.inventory import take_inventory
from ..simulate.result import Simulation
from ..simulate.simulator import Simulator
from .coverage_rows import items_to_report, with_coverage
from .package_table import package_rows

_TRIED_STAGES: tuple[Stage, ...] = ("link", "load", "install")


def judge(subject: str, simulation: Simulation, simulator: Simulator, backend: FixBackend | None) -> Report:
    """Run the checks, and with a `backend` look for the fix."""
    with simulation.input.host.timed("running the checks"):
        faults = find_faults(simulation)
        report = _report(subject, simulation, faults)
    try:
        plan = plan_fix(faults, simulation, simulator, backend) if backend else None
    except (OSError, MemoryError) as error:
        return without_fix(report, obstacle(error) or str(error))
    if not plan:
        return report
    return replace(report, fix=spell(plan, simulation.settings.shell, simulation.input.host.env))


def plan_fix(
    faults: list[Fault],
    simulation: Simulation,
    simulator: Simulator,
    backend: FixBackend,
    *,
    even_notes: bool = False,
) -> FixPlan | None:
    """Return the steps that cure the errors and warnings among `faults`, if any do."""
    if not any(each.remedies and (even_notes or each.finding.severity != "note") for each in faults):
        return None
    judged = {item.stage for item in take_inventory(simulation) if item.is_judged}
    stages = tuple(stage for stage in _TRIED_STAGES if stage in judged)
    if any(fault.finding.stage == "compile" and fault.finding.severity != "note" for fault in faults):
        stages = ("compile", *stages)

    def faults_of(check_input: CheckInput) -> list[Fault]:
        after = simulator.run(check_input)
        if simulation.trial and after.trial and not after.trial.has_retried(simulation.trial):
            raise CannotCheck("the trial build stopped before the command that had failed")
        return [*find_faults(after), *find_ignored_faults(after)]

    with simulation.input.host.timed("searching for a fix"):
        return find_fix([*faults, *find_ignored_faults(simulation)], faults_of, backend, stages, even_notes)


def without_fix(report: Report, reason: str) -> Report:
    """Return the report of a fault whose fix could not be tried."""
    return replace(report, skipped=(*report.skipped, Skipped("fix", reason)))


def not_checked(subject: str, reason: str, host: Host, settings: Settings) -> Report:
    """Return the report of a check that could not be made. No other check runs, as one may be the reason."""
    simulation = Simulation(CheckInput(host, build_folder=subject, doubt=reason), Disk(), settings)
    return _report(subject, simulation, find_faults(simulation, [NOT_CHECKED]))


def _report(subject: str, simulation: Simulation, faults: list[Fault]) -> Report:
    settings, items = simulation.settings, items_to_report(simulation)
    findings = [fault.finding for fault in faults]
    # Not a check's work: a fix cannot cure it, and a trial must not be held to it.
    if settings.required and NOT_CHECKED not in settings.ignore and (unmet := required_finding(items)):
        findings.append(unmet)
    findings.sort(key=lambda each: SEVERITIES.index(each.severity))
    failing = SEVERITIES[: SEVERITIES.index(settings.fail_on) + 1]
    failed = settings.mode != "WARN" and any(finding.severity in failing for finding in findings)
    report = with_coverage(Report(subject, failed, findings=tuple(findings)), items)
    tried = tuple(stage for stage in report.checked if stage in simulation.tried())
    return replace(report, packages=tuple(package_rows(report, simulation)), tried=tried)
