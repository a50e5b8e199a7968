"""A configured CMake folder."""

import os
from contextlib import closing
from dataclasses import replace

from ..errors import CannotCheck
from ..fixes.for_cmake import CMakeMender
from ..host import Host
from ..inputs.cmake.build_dir import BuildFolder, locked, read_build_folder
from ..inputs.cmake.freshness import current_build_files, edited_input
from ..inputs.cmake.module_dump import read_declared
from ..inputs.cmake.nvcc_from_cache import before_the_end
from ..inputs.cmake.parent_process import Caller
from ..inputs.cmake.project import Project
from ..inputs.model import Scene
from ..module_path import cmake_module
from ..report import Report, Skipped
from ..settings import Settings
from ..simulate.simulator import Surveyor
from .pipeline import judge


def probe_build(host: Host, settings: Settings, folder: BuildFolder) -> Report:
    """A folder that can be built is only read. One whose last configure was stopped is rehearsed."""
    with locked(folder.path):
        folder = read_build_folder(host, folder.path)  # another's rehearsal may have been under way
        files = current_build_files(folder)
        declared = read_declared(f"{folder.lasting}/declared")
        project = Project(host, folder, declared, module=str(cmake_module()))
        setup = before_the_end(host, folder, {"REQUIRED": "TRUE"})
        if setup.vanished and not host.which(setup.nvcc or "/"):
            scene = project.toolchain_scene(setup)
        elif files:
            scene = project.generated_scene(files)
            if edited := edited_input(folder, files):
                reason = f"{os.path.normpath(edited)} has changed since the configure that was judged"
                scene = replace(scene, unplanned=reason)
        else:
            scene = _stopped_scene(project, settings)
        surveyor = Surveyor(host, settings)
        with closing(CMakeMender(project, scene, Caller(host), rehearses=project.has_rehearsed)) as mender:
            survey = surveyor.survey(scene)
            survey.gaps += [Skipped("link", scene.unplanned)] if scene.unplanned else []
            return judge(folder.path, survey, surveyor, mender)


def _stopped_scene(project: Project, settings: Settings) -> Scene:
    if settings.rehearse == "never":
        return project.guessed_scene("the last configure was stopped, and rehearse is never")
    try:
        return project.rehearsed_scene()
    except CannotCheck as obstacle:
        return project.guessed_scene(str(obstacle))
