"""A configured CMake folder."""

import os
from contextlib import closing
from dataclasses import replace

from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..fixes.for_cmake import CMakeBackend
from ..host import Host
from ..inputs.cmake.build_dir import BuildFolder, locked, read_build_folder
from ..inputs.cmake.freshness import current_build_files, edited_input
from ..inputs.cmake.module_dump import read_module_dump
from ..inputs.cmake.nvcc_from_cache import of_failed_configure
from ..inputs.cmake.parent_process import Caller
from ..inputs.cmake.project import Project
from ..inputs.model import CheckInput
from ..module_path import cmake_module
from ..platforms import IS_WINDOWS
from ..protocol import File
from ..report import Report
from ..settings import Settings
from ..simulate.simulator import Simulator
from .pipeline import judge


def probe_build(host: Host, settings: Settings, folder: BuildFolder) -> Report:
    """Judge a build folder: from its build files, or by a rehearsal if its last configure was stopped."""
    if IS_WINDOWS:
        from .windows import configure

        return configure.probe_build(host, settings, folder)
    with locked(folder.path):
        folder = read_build_folder(host, folder.path)  # another's rehearsal may have been under way
        files = current_build_files(folder)
        declared = read_module_dump(folder.file(File.DECLARED))
        project = Project(host, folder, declared, module=str(cmake_module()))
        nvcc_config = of_failed_configure(host, folder)
        if nvcc_config.vanished and not host.which(nvcc_config.nvcc or "/"):
            check_input = project.toolchain_input(nvcc_config)
        elif files:
            check_input = project.generated_input(files)
            if edited := edited_input(folder, files):
                reason = f"{os.path.normpath(edited)} has changed since the last configure"
                stale = Item("link", "build", "", reason, Weight.LOUD)
                check_input = replace(check_input, skipped=(*check_input.skipped, stale))
        else:
            check_input = _stopped_input(project, settings)
        simulator = Simulator(host, settings)
        with closing(
            CMakeBackend(project, check_input, Caller(host), rehearses=project.has_rehearsed)
        ) as backend:
            simulation = simulator.run(check_input)
            return judge(folder.path, simulation, simulator, backend)


def _stopped_input(project: Project, settings: Settings) -> CheckInput:
    if settings.rehearse == "never":
        return project.guessed_input("the last configure was stopped, and rehearse is set to never")
    try:
        return project.rehearsed_input()
    except CannotCheck as obstacle:
        return project.guessed_input(str(obstacle))
