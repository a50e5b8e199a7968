"""The three things that `probe` can be pointed at."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace

from .checks import CHECKS
from .confirm import confirm
from .errors import CannotCheck, InputError
from .facts.built_files import find_roots
from .facts.cmake.caller import Caller
from .facts.cmake.folder import BuildFolder
from .facts.cmake.project import Project
from .facts.cmake.rehearsal import Rehearsal
from .facts.cmake.setup import before_the_end
from .facts.machine import Machine
from .facts.python.environment import Environment, active_python, read_environment
from .facts.scene import Scene
from .facts.survey import Survey
from .facts.surveyor import Surveyor
from .facts.wheel import UNKNOWN_SITE
from .facts.wheel_file import read_wheel
from .facts.wheel_summary import library_rows, wheel_row
from .fixes.for_cmake import CMakeMender
from .fixes.for_shell import ShellMender
from .host import Host
from .module_path import cmake_module
from .report import Finding, Report, Skipped
from .settings import Settings
from .torch_extension import judge_extension
from .verdict import judge

_TYPICAL = "a build of llama.cpp's shape"


def probe_build(host: Host, settings: Settings, folder: BuildFolder) -> Report:
    with Rehearsal(host, folder, str(cmake_module())) as rehearsal:
        project, surveyor = Project(host, folder, rehearsal), Surveyor(host, settings, folder.scratch)
        setup = before_the_end(host, folder, {"REQUIRED": "TRUE"})
        scene = (
            project.toolchain_scene(setup)
            if setup.vanished and not host.which(setup.nvcc or "/")
            else project.scene()
        )
        with closing(CMakeMender(project, scene, Caller(host))) as mender:
            survey = surveyor.survey(scene)
            survey.gaps += [Skipped("link", scene.unplanned)] if scene.unplanned else []
            return judge(folder.path, survey, surveyor, mender)


def probe_machine(host: Host, settings: Settings, nvcc: str | None, run_imports: bool) -> Report:
    """The toolkit that a build would take, the driver, and the active Python environment."""
    machine, surveyor = Machine(host, nvcc), Surveyor(host, settings)
    _insist_on_an_answer(machine)
    gaps: list[Skipped] = []
    python: Environment | None = None
    try:
        python = read_environment(host, active_python(host))
    except (CannotCheck, InputError) as reason:
        gaps.append(Skipped("load", str(reason)))

    def scene_for(changed: Host) -> Scene:
        return replace(machine.typical_build(changed), python=python, is_whole_machine=True)

    survey = surveyor.survey(scene_for(machine.host))
    survey.gaps += gaps
    survey.skipped += (
        [] if survey.scene.targets else [Skipped("link", survey.scene.unplanned or "there is no nvcc")]
    )
    subjects = [_TYPICAL if survey.planned else "", python.python if python else ""]
    with closing(ShellMender(machine.host, scene_for)) as mender:
        report = judge(" or ".join(filter(None, subjects)) or "this machine", survey, surveyor, mender)
    report = replace(
        report,
        findings=(*report.findings, *_extension_notes(survey, compiles=True)),
        toolkits=tuple(machine.toolkit_rows()),
        libraries=tuple(machine.library_rows(surveyor)),
    )
    return confirm(report, survey) if run_imports and python else report


def probe_given(
    host: Host,
    settings: Settings,
    paths: Sequence[str],
    python: str | Environment | None,
    nvcc: str | None,
    run_imports: bool,
) -> Report:
    """Files, wheels, an environment, or files as it would open them. Toolkit faults are notes."""
    surveyor, machine = Surveyor(host, settings), Machine(host, nvcc)
    if nvcc:
        _insist_on_an_answer(machine)
    wheels = [path for path in paths if path.endswith(".whl") and not os.path.isdir(host.absolute(path))]
    roots, skipped = find_roots(host, surveyor.disk, [path for path in paths if path not in wheels])
    environment, gaps = None, []
    try:
        environment = read_environment(host, python) if isinstance(python, str) else python
    except CannotCheck as reason:
        gaps.append(Skipped("load", str(reason)))
    with tempfile.TemporaryDirectory() if wheels else nullcontext("") as scratch:
        site = environment.site if environment else UNKNOWN_SITE
        read = tuple(
            read_wheel(host.absolute(each), each, tempfile.mkdtemp(dir=scratch), site) for each in wheels
        )
        scene = Scene(host, roots=roots, toolkits=machine.toolkits, python=environment, wheel_files=read)
        survey = surveyor.survey(scene)
        survey.skipped += skipped
        survey.gaps += gaps
        notes = _toolkit_notes(machine, survey)
        mender = ShellMender(host, lambda changed: replace(scene, host=changed))
        report = judge(
            ", ".join(paths) or (environment.python if environment else str(python)), survey, surveyor, mender
        )
        report = replace(
            report,
            findings=(*report.findings, *notes),
            wheels=tuple(wheel_row(survey, wheel) for wheel in read),
            libraries=tuple(dict.fromkeys(row for wheel in read for row in library_rows(survey, wheel))),
        )
    return confirm(report, survey) if run_imports and environment else report


def _insist_on_an_answer(machine: Machine) -> None:
    try:
        machine.compiler()
    except CannotCheck as reason:
        raise InputError(str(reason)) from None


def _toolkit_notes(machine: Machine, survey: Survey) -> list[Finding]:
    """Judged without a trial compile, which would cost more than all the rest."""
    notes = _extension_notes(survey, compiles=False)
    surveyor = Surveyor(machine.host, _without_driver(survey.settings))
    try:
        if machine.compiler():
            scene = machine.typical_build(machine.host, compiles=False)
            notes += _as_notes(judge(_TYPICAL, surveyor.survey(scene), surveyor, None))
    except CannotCheck as reason:
        survey.skipped.append(Skipped("link", str(reason)))
    return notes


def _extension_notes(survey: Survey, *, compiles: bool) -> list[Finding]:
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
