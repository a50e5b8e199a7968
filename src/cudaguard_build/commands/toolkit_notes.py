"""Faults of a build that nobody asked about, told as notes."""

from dataclasses import replace

from ..checks import CHECKS
from ..errors import CannotCheck
from ..inputs.machine import Machine
from ..report import Finding, Report, Skipped
from ..settings import Settings
from ..simulate.result import Survey
from ..simulate.simulator import Surveyor
from .pipeline import judge
from .torch_extension import judge_extension

TYPICAL = "a build of llama.cpp's shape"


def toolkit_notes(machine: Machine, survey: Survey, surveyor: Surveyor) -> list[Finding]:
    """Judged without a trial compile, which would cost more than all the rest."""
    notes = extension_notes(survey, compiles=False)
    surveyor = surveyor.under(_without_driver(survey.settings))
    try:
        if machine.compiler():
            scene = machine.typical_build(machine.host, trial="never")
            notes += _as_notes(judge(TYPICAL, surveyor.survey(scene), surveyor, None))
    except CannotCheck as reason:
        survey.skipped.append(Skipped("link", str(reason)))
    return notes


def extension_notes(survey: Survey, *, compiles: bool) -> list[Finding]:
    torch = survey.imports.torch if survey.imports else None
    if not (torch and torch.cuda and survey.scene.toolkits):
        return []
    try:
        host, settings = survey.scene.host, _without_driver(survey.settings)
        return _as_notes(judge_extension(host, settings, torch, compiles=compiles, mends=False))
    except CannotCheck:
        return []  # the toolkit's own judgement has the same obstacle, and tells of it


def _without_driver(settings: Settings) -> Settings:
    told_elsewhere = {code for code in CHECKS if code.startswith("driver-")} | {"not-checked"}
    return replace(settings, ignore=settings.ignore | told_elsewhere, expect_cuda=False)


def _as_notes(report: Report) -> list[Finding]:
    serious = (finding for finding in report.findings if finding.severity != "note")
    return [
        replace(each, severity="note", message=f"for {report.subject}, {each.message}") for each in serious
    ]
