"""Checks a configure in progress: screens it, rehearses it if needed, and finds a repair or a fix."""

import shlex
from contextlib import closing, suppress
from dataclasses import replace

from ..builds.cmake.freshness import changed_compiler
from ..builds.cmake.lookups import of_failing_package
from ..builds.cmake.nvcc_from_cache import of_failed_configure, set_by_the_project
from ..builds.cmake.parent_process import Caller
from ..builds.cmake.project import Project
from ..builds.cmake.repairs import Repairs, write_repairs
from ..builds.cmake.unsafe_steps import unsafe_step
from ..checks import find_problems
from ..cmake_files.build_dir import BuildDir
from ..cmake_files.module_dump import read_module_dump
from ..coverage import Item, Weight
from ..deadline import TimeIsUp
from ..errors import CannotCheck
from ..fixes.for_cmake import CMakeBackend
from ..fixes.for_repair import RepairBackend
from ..inputs.model import CheckInput
from ..own_command import with_own_command
from ..protocol import File, Phase, Request
from ..report import Report
from ..run_journal import is_under_run
from ..settings import Settings
from ..simulate.result import Simulation
from ..simulator import Simulator
from . import declared_build
from .lookup_trial import gets_past_lookups
from .pipeline import plan_fix, report_on, without_fix
from .screen import Screening, screen

SUBJECT = "this build"


class Deferred(CannotCheck):
    """`cudaguard run` will check the build from its generated files, once CMake has exited."""


def check_configure(caller: Caller, directory: BuildDir, request: Request, settings: Settings) -> Report:
    """Return the verdict on the whole build at the end, and on the toolchain alone at any other phase."""
    machine, phase, variables = caller.machine, request.phase, request.variables
    if not machine.platform.models_builds:
        return declared_build.check_configure(SUBJECT, machine, directory, request, settings)
    project = Project(machine, directory, read_module_dump(directory.file(File.DECLARED)))
    if phase is Phase.END:
        if variable := changed_compiler(machine, directory):
            raise CannotCheck(
                f"{variable} has changed, so CMake will now delete its cache and may lose your -D options;"
                " configure again with all of them"
            )
        return _check_finished(project, caller, settings)
    config = of_failed_configure(machine, directory, phase, variables, needs_cuda=request.needs_cuda)
    check_input = project.toolchain_input(config)
    if phase is Phase.FIND_ADD_ON:
        check_input = replace(check_input, nvcc_config=of_failing_package(machine, directory, variables))
        # The configure is about to fail, and only another one shows whether the project takes the fix.
        project.has_rehearsed = settings.rehearse != "never" and not caller.holds_a_lock
    if phase is not Phase.END_WITHOUT_CUDA:
        settings = replace(settings, expect_cuda=False)
    elif "CMAKE_CUDA_COMPILER" not in directory.cache:  # nobody has looked for one
        check_input = replace(check_input, nvcc_config=None)
    simulator = Simulator(machine, settings, directory.file(File.SCRATCH))
    simulation = simulator.run(check_input)
    return _with_fix(project, caller, simulation, simulator, set_by_the_project(directory, variables))


def _check_finished(project: Project, caller: Caller, settings: Settings) -> Report:
    simulator = Simulator(project.machine, settings, *map(project.directory.file, (File.SCRATCH, File.TRIAL)))
    with project.machine.timed("checking the predicted commands"):
        screening = Screening() if settings.rehearse == "always" else screen(project, simulator)
    if screening.reason:
        project.machine.log(f"a single configure is not enough to check this build: {screening.reason}")
    simulation = screening.cleared
    if simulation and not _is_worth_a_repair(project, simulation):
        write_repairs(project.directory, Repairs())
        return report_on(SUBJECT, simulation, simulator, None)
    # A cleared build gets here only for a repair, and has been scanned for that already.
    unsafe = _unsafe_step(project) if settings.rehearse == "auto" and not simulation else None
    if unsafe and (report := _check_once(project, caller, simulator, screening, unsafe)):
        return report
    simulation = simulator.run(_exact_input(project, caller, settings, screening))
    if settings.mode != "REPAIR":
        write_repairs(project.directory, Repairs())
    elif not simulation.input.doubt and (report := _repaired(project, simulation, simulator)):
        return report
    return _with_fix(project, caller, simulation, simulator)


def _unsafe_step(project: Project) -> str | None:
    return unsafe_step(project.directory, project.declared)


def _check_once(
    project: Project, caller: Caller, simulator: Simulator, screening: Screening, unsafe: str
) -> Report | None:
    """Return the verdict on a project that is unsafe to run twice, or None if it is predicted to fail.

    Raises Deferred where `run` can read the generated files instead.
    """
    predicted = screening.predicted and simulator.run(screening.predicted)
    if predicted and report_on(SUBJECT, predicted, simulator, None).failed:
        return _repaired(project, predicted, simulator) if predicted.settings.mode == "REPAIR" else None
    write_repairs(project.directory, Repairs())
    obstacle = f"a second CMake configure was skipped because {unsafe}"
    if is_under_run(project.machine.env) and not project.directory.is_skbuild:
        raise Deferred(obstacle)
    if screening.predicted:
        doubtful = replace(screening.predicted, doubt=f"{obstacle}, so the link commands were only predicted")
        return _with_fix(project, caller, simulator.run(doubtful), simulator)
    advice = with_own_command("after configuring, run: cudaguard probe --build-dir")
    reason = f"{screening.reason}, and {obstacle}; {advice} {shlex.quote(project.directory.path)}"
    if not (cleared := screening.partly_cleared):
        raise CannotCheck(reason)
    unread = Item("compile", "build", "", reason, Weight.LOUD)
    return report_on(SUBJECT, replace(cleared, skipped=[*cleared.skipped, unread]), simulator, None)


def _is_worth_a_repair(project: Project, cleared: Simulation) -> bool:
    """Return whether REPAIR should rehearse because a load may fail after install or in a new shell."""
    if cleared.settings.mode != "REPAIR" or cleared.settings.rehearse == "never":
        return False
    is_install_unknown = cleared.has_given_up("install") and not cleared.has_given_up("load")
    has_note = is_install_unknown or any(problem.remedies for problem in find_problems(cleared))
    return has_note and not _unsafe_step(project)


def _exact_input(project: Project, caller: Caller, settings: Settings, screening: Screening) -> CheckInput:
    """Rehearse; where that is not possible, fall back on an input whose findings are only warnings."""
    if settings.rehearse == "never":
        obstacle = (
            "rehearse is set to never, and a single configure is not enough to check this build: "
            f"{screening.reason}"
        )
    elif caller.holds_a_lock:
        obstacle = "the project holds a file lock"
    else:
        try:
            return project.rehearsed_input()
        except (CannotCheck, TimeIsUp) as error:
            obstacle = str(error)
    if screening.predicted:
        return replace(screening.predicted, doubt=f"{obstacle}, so the link commands were only predicted")
    if settings.rehearse == "never":  # nothing suggests a problem, so a guess would only mislead
        raise CannotCheck(obstacle)
    return project.guessed_input(obstacle)


def _repaired(project: Project, simulation: Simulation, simulator: Simulator) -> Report | None:
    backend = RepairBackend(simulation.input)
    plan = plan_fix(find_problems(simulation), simulation, simulator, backend, even_notes=True)
    write_repairs(project.directory, backend.repairs(plan.edits) if plan else Repairs())
    if not plan:
        return None
    report = report_on(SUBJECT, simulator.run(backend.input_after(plan.edits)), simulator, None)
    return replace(report, repairs=tuple(plan.summary.split("; ")))


def _with_fix(
    project: Project,
    caller: Caller,
    simulation: Simulation,
    simulator: Simulator,
    fixed: frozenset[str] = frozenset(),
) -> Report:
    """Return the report with its fix.

    A fix is rehearsed only for a build that is stopped: one that continues has run twice already.
    """

    def check_with_fix(rehearses: bool) -> Report:
        with closing(CMakeBackend(project, simulation.input, caller, fixed, rehearses=rehearses)) as backend:
            return report_on(SUBJECT, simulation, simulator, backend)

    report = report_on(SUBJECT, simulation, simulator, None)
    try:
        if report.failed and project.has_rehearsed:
            with suppress(TimeIsUp):  # the models alone are quick
                report = check_with_fix(rehearses=True)
                if report.fix or not gets_past_lookups(project, simulation):
                    return report
        return check_with_fix(rehearses=False)
    except TimeIsUp as reason:
        return without_fix(report, str(reason))
