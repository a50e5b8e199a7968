"""The Python API. It returns the report that the command prints."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from .checks import CHECKS
from .errors import CannotCheck, InputError
from .facts.built_files import find_roots
from .facts.cmake.folder import BuildFolder, read_build_folder
from .facts.cmake.project import Project
from .facts.cmake.rehearsal import Rehearsal
from .facts.machine import Machine
from .facts.scene import Scene
from .facts.survey import Surveyor
from .facts.toolkit import find_nvcc, toolkit_around
from .fixes.for_cmake import CMakeMender
from .fixes.for_shell import ShellMender
from .host import Host
from .module_path import cmake_module
from .report import Report, Skipped
from .settings import Settings, load_settings
from .verdict import judge, not_checked

StrPath = str | os.PathLike[str]


def probe(
    *paths: StrPath,
    build_dir: StrPath | None = None,
    nvcc: StrPath | None = None,
    ignore: Iterable[str] | None = None,
    fail_on: Literal["error", "warning"] | None = None,
    required: bool | None = None,
    runtime: Literal["here", "elsewhere"] | None = None,
    env: Mapping[str, str] | None = None,
) -> Report:
    """Check ELF files and folders, a configured CMake folder, or with neither the machine's toolkit.

    `env` replaces this process's environment, so a script can check the one that it will build in.
    Raises InputError for a path, nvcc or setting that cannot be used.
    """
    host = Host(dict(os.environ if env is None else env), os.getcwd())
    if build_dir is not None and (paths or nvcc):
        raise InputError("a build folder is checked on its own, without paths or another nvcc")
    folder = None if build_dir is None else read_build_folder(host, os.fspath(build_dir))
    codes = ignore if ignore is None or isinstance(ignore, str) else list(ignore)
    settings = load_settings(
        host,
        CHECKS,
        project=host.cwd,
        flags={"ignore": codes, "fail-on": fail_on, "required": required, "runtime": runtime},
        cmake_variables={name: entry.value for name, entry in folder.cache.items()} if folder else None,
    )
    settings = replace(settings, mode="ERROR")  # the mode is for builds
    chosen = None if nvcc is None else os.fspath(nvcc)
    try:
        if sys.platform != "linux":
            raise CannotCheck("only Linux is supported")
        if folder:
            return _probe_build(host, folder, settings)
        if paths:
            return _probe_files(host, [os.fspath(path) for path in paths], chosen, settings)
        return _probe_machine(host, chosen, settings)
    except CannotCheck as reason:
        return not_checked(folder.path if folder else "this machine", str(reason), host, settings)


def _probe_build(host: Host, folder: BuildFolder, settings: Settings) -> Report:
    with Rehearsal(host, folder, str(cmake_module())) as rehearsal:
        project = Project(host, folder, rehearsal)
        scene = project.scene()
        return judge(folder.path, scene, Surveyor(host), CMakeMender(project, scene), settings)


def _probe_files(host: Host, paths: Sequence[str], nvcc: str | None, settings: Settings) -> Report:
    surveyor = Surveyor(host)
    roots, skipped = find_roots(host, surveyor.disk, paths)
    try:
        toolkits = Machine(host, nvcc).toolkits()
    except InputError as error:
        if nvcc:
            raise
        skipped.append(Skipped("compile", str(error)))  # the files may be sound whatever nvcc does
        toolkits = tuple(toolkit_around(sighting.nvcc) for sighting in find_nvcc(host))
    scene = Scene(host, roots=roots, toolkits=toolkits)
    mender = ShellMender(host, lambda changed: replace(scene, host=changed))
    report = judge(", ".join(paths), scene, surveyor, mender, settings)
    return replace(report, skipped=(*report.skipped, *skipped))


def _probe_machine(host: Host, nvcc: str | None, settings: Settings) -> Report:
    machine, surveyor = Machine(host, nvcc), Surveyor(host)
    subject = "a build of llama.cpp's shape" if machine.compiler() else "this machine"
    try:
        scene = machine.typical_build(host)
        report = judge(subject, scene, surveyor, ShellMender(host, machine.typical_build), settings)
    except CannotCheck as reason:
        report = not_checked(subject, str(reason), host, settings)
    if not machine.compiler():
        report = replace(report, skipped=tuple(Skipped(stage, "no nvcc") for stage in ("link", "load")))
    return replace(
        report, toolkits=tuple(machine.toolkit_rows()), libraries=tuple(machine.library_rows(surveyor))
    )
