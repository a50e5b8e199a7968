"""Checks a CMake build on Windows from a single configure, in progress or finished."""

from collections.abc import Mapping
from dataclasses import replace

from ..builds.cmake.dll_project import build_input, toolchain_input
from ..builds.cmake.nvcc_from_cache import set_by_the_project
from ..builds.cmake.project import Project
from ..cmake_files.build_dir import BuildDir
from ..cmake_files.module_dump import read_module_dump
from ..deadline import TimeIsUp
from ..errors import CannotCheck
from ..fixes.for_windows_cmake import WindowsCMakeBackend
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..native.command_line import command_line
from ..own_command import with_own_command
from ..protocol import File, Phase, Request
from ..report import Report
from ..settings import Settings
from ..simulator import Simulator
from .pipeline import report_on, without_fix


def check_configure(
    subject: str, machine: Machine, directory: BuildDir, request: Request, settings: Settings
) -> Report:
    project = Project(machine, directory, read_module_dump(directory.file(File.DECLARED)))
    phase, variables = request.phase, request.variables
    if phase is Phase.END:
        check_input = build_input(machine, directory, project.declared, variables)
        return _check(subject, project, check_input, settings)
    check_input = toolchain_input(machine, directory, phase, variables, needs_cuda=request.needs_cuda)
    if phase is not Phase.END_WITHOUT_CUDA:
        settings = replace(settings, expect_cuda=False)
    elif "CMAKE_CUDA_COMPILER" not in directory.cache:  # nobody has looked for one
        check_input = replace(check_input, nvcc_config=None)
    if phase is Phase.BEFORE_ENABLE:  # these do not prevent enabling CUDA, so they are reported at the end
        later = {"arch-native", "arch-uncovered", "driver-ptx"}
        settings = replace(settings, ignore=settings.ignore | later, required=False)
    return _check(subject, project, check_input, settings, variables)


def probe_build(machine: Machine, settings: Settings, directory: BuildDir) -> Report:
    """Check a build directory using what the guard recorded at its last configure."""
    project = Project(machine, directory, read_module_dump(directory.file(File.DECLARED)))
    if not project.declared.variables:
        raise CannotCheck(
            "on Windows, a build directory can be checked only after a complete configure with cudaguard; "
            f"run: {with_own_command('cudaguard run')} -- cmake {command_line([directory.path])}, "
            "or probe the built files instead"
        )
    return _check(directory.path, project, build_input(machine, directory, project.declared, {}), settings)


def _check(
    subject: str,
    project: Project,
    check_input: CheckInput,
    settings: Settings,
    variables: Mapping[str, str] = {},
) -> Report:
    simulator = Simulator(project.machine, settings)
    simulation = simulator.run(check_input)
    backend = WindowsCMakeBackend(project, check_input, set_by_the_project(project.directory, variables))
    try:
        return report_on(subject, simulation, simulator, backend)
    except TimeIsUp as reason:
        return without_fix(report_on(subject, simulation, simulator, None), str(reason))
