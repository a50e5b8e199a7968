"""From a scene to a report: survey, check, find the fix."""

from dataclasses import replace

from .checks import find_faults
from .checks.fault import Fault
from .facts.scene import Scene
from .facts.survey import Survey
from .facts.surveyor import Surveyor
from .fixes.search import Mender, find_fix
from .host import Host
from .report import SEVERITIES, STAGES, Report, Skipped, Stage
from .resolve.files import Disk
from .settings import Settings

_TRIED_STAGES: tuple[Stage, ...] = ("link", "load", "install")


def judge(
    subject: str, survey: Survey, surveyor: Surveyor, mender: Mender | None, *, even_notes: bool = False
) -> Report:
    faults = find_faults(survey)
    stages = tuple(stage for stage in _TRIED_STAGES if stage in survey.checked)
    if any(fault.finding.stage == "compile" and fault.finding.severity != "note" for fault in faults):
        stages = ("compile", *stages)
    fix = (
        find_fix(faults, lambda scene: find_faults(surveyor.survey(scene)), mender, stages, even_notes)
        if mender
        else None
    )
    return replace(_report(subject, survey, faults), fix=fix)


def not_checked(subject: str, reason: str, host: Host, settings: Settings) -> Report:
    survey = Survey(Scene(host, build_folder=subject, doubt=reason), Disk(), settings)
    return _report(subject, survey, find_faults(survey))


def _report(subject: str, survey: Survey, faults: list[Fault]) -> Report:
    settings = survey.settings
    findings = sorted((fault.finding for fault in faults), key=lambda each: SEVERITIES.index(each.severity))
    failing = SEVERITIES[: SEVERITIES.index(settings.fail_on) + 1]
    checked, skipped = [stage for stage in STAGES if stage in survey.checked], [*survey.gaps, *survey.skipped]
    if doubt := survey.scene.doubt:
        checked, skipped = [], [Skipped(stage, doubt) for stage in ("link", "load")]
    return Report(
        subject=subject,
        failed=settings.mode != "WARN" and any(finding.severity in failing for finding in findings),
        checked=tuple(checked),
        skipped=tuple(dict.fromkeys(skipped)),
        findings=tuple(findings),
    )
