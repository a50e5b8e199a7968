"""A configured CMake folder."""

from contextlib import closing

from ..facts.cmake.caller import Caller
from ..facts.cmake.folder import BuildFolder
from ..facts.cmake.project import Project
from ..facts.cmake.rehearsal import Rehearsal
from ..facts.cmake.setup import before_the_end
from ..facts.surveyor import Surveyor
from ..fixes.for_cmake import CMakeMender
from ..host import Host
from ..module_path import cmake_module
from ..report import Report, Skipped
from ..settings import Settings
from ..verdict import judge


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
