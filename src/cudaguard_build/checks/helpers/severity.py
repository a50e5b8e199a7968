"""Decides the severity of every finding. A check only states how bad its problem is at worst."""

from dataclasses import replace

from ...report import Evidence, Finding, Report, Severity
from ...simulate.problem import Problem
from ...simulate.result import Simulation


def severity_of(problem: Problem, simulation: Simulation) -> Severity:
    """Return the severity on the machine that the problem is about."""
    finding, config = problem.finding, simulation.input.nvcc_config
    if problem.is_optional:
        return "note"
    is_uncertain = (
        problem.is_doubtful
        or _script_doubt(finding, simulation)
        or not problem.effect.is_error(simulation.settings.expect_cuda)
        or (problem.is_of_toolchain and config and not config.required)  # the project can do without CUDA
    )
    return "warning" if finding.severity == "error" and is_uncertain else finding.severity


def with_severity(problem: Problem, simulation: Simulation) -> Problem:
    """Return the problem with the severity to report under the settings."""
    finding, severity = problem.finding, severity_of(problem, simulation)
    would_fail = (finding.severity if problem.is_optional else severity) == "error"
    if finding.code == "not-checked":
        severity = "error" if simulation.settings.required else severity
    elif _is_about_a_builder(problem, simulation):
        severity = "note"
    elif severity == "error" and simulation.input.doubt:
        severity = "warning"
    if (doubt := _script_doubt(finding, simulation)) and all(x.label != "but" for x in finding.evidence):
        finding = replace(finding, evidence=(*finding.evidence, Evidence("but", doubt)))
    predicts_failure = finding.predicts_failure or (would_fail and severity == "note")
    return replace(problem, finding=replace(finding, severity=severity, predicts_failure=predicts_failure))


def _script_doubt(finding: Finding, simulation: Simulation) -> str | None:
    """Return how an image's entry script may avert an error, if that depends on which files are found."""
    if not simulation.input.container or finding.severity != "error" or finding.code == "cannot-execute":
        return None
    launch = simulation.input.container.launch
    # A failed load has been weighed already.
    is_open = finding.code in ("driver-shadowed", "driver-mismatch") or (
        finding.stage == "load" and not finding.searcher
    )
    return (launch.file_doubt or launch.path_doubt) if is_open else None


def _is_about_a_builder(problem: Problem, simulation: Simulation) -> bool:
    """Return whether a problem only affects running on this machine, while the result runs on another."""
    finding, settings = problem.finding, simulation.settings
    runs_elsewhere = settings.runtime == "elsewhere"
    if not finding.code.startswith("driver-"):
        return runs_elsewhere and finding.stage in ("load", "install") and not problem.is_shipped
    # Where nothing can use a GPU, this machine's libcuda is not the one that will run.
    runs_elsewhere |= bool(simulation.driver and simulation.driver.is_out_of_reach)
    return runs_elsewhere and not (settings.target_driver or settings.require_driver)


def as_note(finding: Finding) -> Finding:
    """Return the finding as a note, for a build that the user has not asked about."""
    return replace(finding, severity="note", predicts_failure=finding.severity == "error")


def as_observed(finding: Finding) -> Finding:
    """Return the finding as an error, because a log shows that it happened."""
    return replace(finding, severity="error")


def downgrade_errors(report: Report) -> Report:
    """Return a copy that does not fail, and whose errors are warnings."""
    findings = (replace(x, severity="warning") if x.severity == "error" else x for x in report.findings)
    return replace(report, failed=False, findings=tuple(findings))
