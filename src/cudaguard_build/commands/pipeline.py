"""Turns a simulation into a report by running the checks and finding a fix."""

from collections.abc import Callable
from dataclasses import replace

from ..checks import find_ignored_problems, find_problems
from ..checks.not_checked import CODE as NOT_CHECKED
from ..checks.not_checked import required_finding
from ..errors import CannotCheck, obstacle
from ..fixes.plan import FixPlan
from ..fixes.search import FixBackend, find_fix
from ..fixes.shell import format_fix
from ..inputs.model import Build, CheckInput
from ..machine.files import Disk
from ..machine.machine import Machine
from ..report import SEVERITIES, Report, Skipped, Stage
from ..settings import Settings
from ..simulate.inventory import take_inventory
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulator import Simulator
from .coverage_rows import items_to_report, with_coverage
from .package_table import package_rows
from .shadowed_packages import ShadowedPackages

_TRIED_STAGES: tuple[Stage, ...] = ("link", "load", "install")


def report_on(
    subject: str, simulation: Simulation, simulator: Simulator, backend: FixBackend | None
) -> Report:
    """Run the checks, and with a `backend` look for the fix."""
    with simulation.machine.timed("running the checks"):
        problems = find_problems(simulation)
        explain = ShadowedPackages(problems, simulation, simulator).explain
        problems = list(map(explain, problems))
        report = _report(subject, simulation, problems)
    try:
        plan = plan_fix(problems, simulation, simulator, backend, explain=explain) if backend else None
    except (OSError, MemoryError) as error:
        return without_fix(report, obstacle(error) or str(error))
    if not plan:
        return report
    return replace(report, fix=format_fix(plan, simulation.settings.shell, simulation.machine.env))


def plan_fix(
    problems: list[Problem],
    simulation: Simulation,
    simulator: Simulator,
    backend: FixBackend,
    *,
    even_notes: bool = False,
    explain: Callable[[Problem], Problem] = lambda problem: problem,
) -> FixPlan | None:
    """Return the steps that fix the errors and warnings among `problems`, if any do.

    `explain` revises the problems that remain in each trial, as it has revised `problems`.
    """
    if not any(each.remedies and (even_notes or each.finding.severity != "note") for each in problems):
        return None
    checked = {item.stage for item in take_inventory(simulation) if item.is_checked}
    stages = tuple(stage for stage in _TRIED_STAGES if stage in checked)
    if any(problem.finding.stage == "compile" and problem.finding.severity != "note" for problem in problems):
        stages = ("compile", *stages)

    def problems_of(check_input: CheckInput) -> list[Problem]:
        after = simulator.run(check_input)
        if simulation.trial and after.trial and not after.trial.has_retried(simulation.trial):
            raise CannotCheck("the trial build stopped before the command that had failed")
        return [*map(explain, find_problems(after)), *find_ignored_problems(after)]

    with simulation.machine.timed("searching for a fix"):
        return find_fix(
            [*problems, *find_ignored_problems(simulation)], problems_of, backend, stages, even_notes
        )


def without_fix(report: Report, reason: str) -> Report:
    """Return the report of a problem whose fix could not be tried."""
    return replace(report, skipped=(*report.skipped, Skipped("fix", reason)))


def not_checked(subject: str, reason: str, machine: Machine, settings: Settings) -> Report:
    """Return the report of a check that could not be made. No other check runs, as one may be the reason."""
    check_input = CheckInput(machine, Build(directory=subject), doubt=reason)
    simulation = Simulation(check_input, Disk(machine), settings)
    return _report(subject, simulation, find_problems(simulation, [NOT_CHECKED]))


def _report(subject: str, simulation: Simulation, problems: list[Problem]) -> Report:
    settings, items = simulation.settings, items_to_report(simulation)
    findings = [problem.finding for problem in problems]
    # This is not a regular check: no fix can resolve it, so it must not count against a fix on trial.
    if settings.required and NOT_CHECKED not in settings.ignore and (unmet := required_finding(items)):
        findings.append(unmet)
    findings.sort(key=lambda each: SEVERITIES.index(each.severity))
    failing = SEVERITIES[: SEVERITIES.index(settings.fail_on) + 1]
    failed = settings.mode != "WARN" and any(finding.severity in failing for finding in findings)
    report = with_coverage(Report(subject, failed, findings=tuple(findings)), items)
    tried = tuple(stage for stage in report.checked if stage in simulation.tried())
    return replace(report, packages=tuple(package_rows(report, simulation)), tried=tried)
