"""Reaches the verdict on a CMake build from its one configure, in progress or finished."""

from collections.abc import Mapping
from dataclasses import replace

from ...deadline import TimeIsUp
from ...errors import CannotCheck
from ...fixes.windows.for_cmake import WindowsCMakeBackend
from ...host import Host
from ...inputs.cmake.build_dir import BuildFolder
from ...inputs.cmake.module_dump import read_module_dump
from ...inputs.cmake.nvcc_from_cache import set_by_the_project
from ...inputs.cmake.project import Project
from ...inputs.model import CheckInput
from ...inputs.windows.project import build_input, toolchain_input
from ...own_command import with_own_command
from ...platforms.command_line import command_line
from ...protocol import File, Phase, Request
from ...report import Report
from ...settings import Settings
from ...simulate.simulator import make_simulator
from ..pipeline import judge, without_fix


def judge_configure(
    subject: str, host: Host, folder: BuildFolder, request: Request, settings: Settings
) -> Report:
    project, phase = Project(host, folder, read_module_dump(folder.file(File.DECLARED))), request.phase
    if phase is Phase.END:
        return _judge(
            subject, project, build_input(host, folder, project.declared, request.variables), settings
        )
    check_input = toolchain_input(host, folder, phase, request.variables, needs_cuda=request.needs_cuda)
    if phase is not Phase.END_WITHOUT_CUDA:
        settings = replace(settings, expect_cuda=False)
    elif "CMAKE_CUDA_COMPILER" not in folder.cache:  # nobody has looked for one
        check_input = replace(check_input, nvcc_config=None)
    if phase is Phase.BEFORE_ENABLE:  # these do not keep CUDA from being enabled, so the end tells of them
        later = {"arch-native", "arch-uncovered", "driver-ptx"}
        settings = replace(settings, ignore=settings.ignore | later, required=False)
    return _judge(subject, project, check_input, settings, request.variables)


def probe_build(host: Host, settings: Settings, folder: BuildFolder) -> Report:
    """Judge a build folder by what the guard recorded at its last configure."""
    project = Project(host, folder, read_module_dump(folder.file(File.DECLARED)))
    if not project.declared.variables:
        raise CannotCheck(
            "on Windows, a build directory can be checked only after a complete configure with cudaguard; "
            f"run: {with_own_command('cudaguard run')} -- cmake {command_line([folder.path])}, "
            "or probe the built files instead"
        )
    return _judge(folder.path, project, build_input(host, folder, project.declared, {}), settings)


def _judge(
    subject: str,
    project: Project,
    check_input: CheckInput,
    settings: Settings,
    variables: Mapping[str, str] = {},
) -> Report:
    simulator = make_simulator(project.host, settings)
    simulation = simulator.run(check_input)
    backend = WindowsCMakeBackend(project, check_input, set_by_the_project(project.folder, variables))
    try:
        return judge(subject, simulation, simulator, backend)
    except TimeIsUp as reason:
        return without_fix(judge(subject, simulation, simulator, None), str(reason))
