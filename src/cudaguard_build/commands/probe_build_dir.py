"""Checks a configured CMake build directory."""

import os
from contextlib import closing
from dataclasses import replace

from ..builds.cmake.freshness import current_build_files, edited_input
from ..builds.cmake.nvcc_from_cache import of_failed_configure
from ..builds.cmake.parent_process import Caller
from ..builds.cmake.project import Project
from ..cmake_files.build_dir import BuildDir, locked, read_build_dir
from ..cmake_files.module_dump import read_module_dump
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..fixes.for_cmake import CMakeBackend
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..module_path import cmake_module
from ..protocol import File
from ..report import Report
from ..settings import Settings
from ..simulator import Simulator
from . import declared_build
from .pipeline import report_on


def probe_build(machine: Machine, settings: Settings, directory: BuildDir) -> Report:
    """Check a build directory: from its build files, or by a rehearsal if its last configure was stopped."""
    if not machine.platform.models_builds:
        return declared_build.probe_build(machine, settings, directory)
    with locked(directory.path):
        directory = read_build_dir(machine, directory.path)  # another process may have been rehearsing
        files = current_build_files(directory)
        declared = read_module_dump(directory.file(File.DECLARED))
        project = Project(machine, directory, declared, module=str(cmake_module()))
        nvcc_config = of_failed_configure(machine, directory)
        if nvcc_config.cmake.vanished and not machine.which(nvcc_config.nvcc or "/"):
            check_input = project.toolchain_input(nvcc_config)
        elif files:
            check_input = project.generated_input(files)
            if edited := edited_input(directory, files):
                reason = f"{os.path.normpath(edited)} has changed since the last configure"
                stale = Item("link", "build", "", reason, Weight.LOUD)
                check_input = replace(check_input, skipped=(*check_input.skipped, stale))
        else:
            check_input = _stopped_input(project, settings)
        simulator = Simulator(machine, settings)
        backend = CMakeBackend(project, check_input, Caller(machine), rehearses=project.has_rehearsed)
        with closing(backend):
            return report_on(directory.path, simulator.run(check_input), simulator, backend)


def probe_if_generated(machine: Machine, settings: Settings, directory: BuildDir) -> Report | None:
    """Check a build directory, or return None if that would need a rehearsal."""
    if machine.platform.models_builds and not current_build_files(directory):
        return None
    return probe_build(machine, settings, directory)


def _stopped_input(project: Project, settings: Settings) -> CheckInput:
    if settings.rehearse == "never":
        return project.guessed_input("the last configure was stopped, and rehearse is set to never")
    try:
        return project.rehearsed_input()
    except CannotCheck as obstacle:
        return project.guessed_input(str(obstacle))
