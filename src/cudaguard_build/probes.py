"""The three things that `probe` can be pointed at."""

from collections.abc import Sequence
from dataclasses import replace

from .checks import CHECKS, not_checked
from .confirm import confirm
from .errors import CannotCheck, InputError
from .facts.built_files import find_roots
from .facts.cmake.folder import BuildFolder
from .facts.cmake.project import Project
from .facts.cmake.rehearsal import Rehearsal
from .facts.machine import Machine
from .facts.python.environment import Environment, active_python, read_environment
from .facts.scene import Scene
from .facts.survey import Surveyor
from .fixes.for_cmake import CMakeMender
from .fixes.for_shell import ShellMender
from .host import Host
from .module_path import cmake_module
from .report import Finding, Report, Skipped
from .settings import Settings
from .verdict import judge

_TYPICAL = "a build of llama.cpp's shape"


def probe_build(host: Host, settings: Settings, folder: BuildFolder) -> Report:
    with Rehearsal(host, folder, str(cmake_module())) as rehearsal:
        project, surveyor = Project(host, folder, rehearsal), Surveyor(host, settings)
        scene = project.scene()
        return judge(folder.path, surveyor.survey(scene), surveyor, CMakeMender(project, scene))


def probe_machine(host: Host, settings: Settings, nvcc: str | None, run_imports: bool) -> Report:
    """The toolkit that a build would take, the driver, and the active Python environment."""
    machine, surveyor = Machine(host, nvcc), Surveyor(host, settings)
    gaps: list[Skipped] = []
    python: Environment | None = None
    try:
        python = read_environment(host, active_python(host))
    except (CannotCheck, InputError) as reason:
        gaps.append(Skipped("load", str(reason)))

    def scene_for(changed: Host) -> Scene:
        return replace(machine.typical_build(changed), python=python, is_whole_machine=True)

    def without_a_build(changed: Host) -> Scene:
        return Scene(changed, compiler=machine.compiler(), toolkits=machine.toolkits(), python=python)

    mender = ShellMender(host, scene_for)
    try:
        survey = surveyor.survey(scene_for(host))
    except CannotCheck as reason:
        gaps.append(Skipped("link", str(reason)))
        mender, survey = ShellMender(host, without_a_build), surveyor.survey(without_a_build(host))
    survey.gaps += gaps
    survey.skipped += [] if machine.compiler() else [Skipped("link", "there is no nvcc")]
    subject = (
        " or ".join(filter(None, [_TYPICAL if survey.planned else "", python.python if python else ""]))
        or "this machine"
    )
    report = judge(subject, survey, surveyor, mender)
    report = replace(
        report, toolkits=tuple(machine.toolkit_rows()), libraries=tuple(machine.library_rows(surveyor))
    )
    return confirm(report, survey) if run_imports and python else report


def probe_given(
    host: Host,
    settings: Settings,
    paths: Sequence[str],
    python: str | None,
    nvcc: str | None,
    run_imports: bool,
) -> Report:
    """Files, an environment, or files as that environment would open them. Toolkit faults are notes."""
    surveyor, machine = Surveyor(host, settings), Machine(host, nvcc)
    roots, skipped = find_roots(host, surveyor.disk, paths)
    environment, gaps = None, []
    try:
        environment = None if python is None else read_environment(host, python)
    except CannotCheck as reason:
        gaps.append(Skipped("load", str(reason)))
    notes: list[Finding] = []
    try:
        notes = _toolkit_notes(host, settings, machine)
    except (CannotCheck, InputError) as reason:
        if nvcc and isinstance(reason, InputError):
            raise
        skipped.append(Skipped("link", str(reason)))
    scene = Scene(host, roots=roots, toolkits=machine.toolkits(may_run=False), python=environment)
    survey = surveyor.survey(scene)
    survey.skipped += skipped
    survey.gaps += gaps
    mender = ShellMender(host, lambda changed: replace(scene, host=changed))
    report = judge(", ".join(paths) or python or "", survey, surveyor, mender)
    report = replace(report, findings=(*report.findings, *notes))
    return confirm(report, survey) if run_imports and environment else report


def _toolkit_notes(host: Host, settings: Settings, machine: Machine) -> list[Finding]:
    if not machine.compiler():
        return []
    elsewhere = {code for code in CHECKS if code.startswith("driver-") or code == not_checked.CODE}
    surveyor = Surveyor(host, replace(settings, ignore=settings.ignore | elsewhere, expect_cuda=False))
    report = judge(_TYPICAL, surveyor.survey(machine.typical_build(host)), surveyor, None)
    serious = (finding for finding in report.findings if finding.severity != "note")
    return [replace(each, severity="note", message=f"in {_TYPICAL}, {each.message}") for each in serious]
