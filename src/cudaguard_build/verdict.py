"""From a scene to a report: survey, check, find the fix."""

from dataclasses import replace

from .checks import find_faults
from .checks.fault import Fault
from .facts.scene import Scene
from .facts.survey import Survey, Surveyor
from .fixes.search import Mender, find_fix
from .host import Host
from .report import SEVERITIES, Report, Skipped, Stage
from .resolve.files import Disk
from .settings import Settings

_TRIED_STAGES: tuple[Stage, ...] = ("link", "load", "install")


def judge(subject: str, scene: Scene, surveyor: Surveyor, mender: Mender, settings: Settings) -> Report:
    survey = surveyor.survey(scene)
    faults = find_faults(survey, settings)
    stages = tuple(stage for stage in _TRIED_STAGES if stage in survey.checked)
    fix = find_fix(faults, lambda changed: find_faults(surveyor.survey(changed), settings), mender, stages)
    return replace(_report(subject, survey, faults, settings), fix=fix)


def not_checked(subject: str, reason: str, host: Host, settings: Settings) -> Report:
    survey = Survey(Scene(host, build_folder=subject, doubt=reason), Disk())
    return _report(subject, survey, find_faults(survey, settings), settings)


def _report(subject: str, survey: Survey, faults: list[Fault], settings: Settings) -> Report:
    findings = sorted((fault.finding for fault in faults), key=lambda each: SEVERITIES.index(each.severity))
    failing = SEVERITIES[: SEVERITIES.index(settings.fail_on) + 1]
    checked, skipped = survey.checked, survey.skipped
    if doubt := survey.scene.doubt:
        checked, skipped = [], [Skipped(stage, doubt) for stage in ("link", "load")]
    return Report(
        subject=subject,
        failed=settings.mode == "ERROR" and any(finding.severity in failing for finding in findings),
        checked=tuple(checked),
        skipped=tuple(skipped),
        findings=tuple(findings),
    )
