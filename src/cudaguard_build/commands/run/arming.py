"""Arms the guard for the CMake runs below a command, without changing any of their arguments.

A `cmake` on PATH leaves a PreLoad.cmake in the build directory, which CMake reads and then deletes.
scikit-build-core may bring a CMake of its own, and is given one more define.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ... import run_journal
from ...builds.cmake.build_files import read_build_files
from ...builds.cmake.commands import steps_of
from ...builds.cmake.external_projects import configure_step
from ...cmake_files.build_dir import read_build_dir
from ...errors import CannotCheck, InputError
from ...local_files import read_text
from ...machine.machine import Machine
from ...module_path import cmake_module
from ...run_journal import SKBUILD_DEFINE, SKBUILD_VARIABLE, Entry, write_entry
from .build_tools import DirUse, is_cmake

_BUILDS_PYTHON_PACKAGES = re.compile(
    r"(?<![\w.-])(pip[\d.]*|pipx|uvx?|poetry|pdm|hatch|pyproject-build|setup\.py|-m ?build)"
    r"(\.exe)?(?![\w./-])"
)
_STAND_IN_INTERPRETER = "/bin/bash"
_LARGEST_SCRIPT = 1 << 20


def armed_variables(machine: Machine, command: Sequence[str], scratch: str) -> dict[str, str]:
    """Return the variables to give the command. The journal will be kept in `scratch`."""
    module = cmake_module()
    variables = {
        run_journal.DIR_VARIABLE: scratch.replace(os.sep, "/"),
        run_journal.MODULE_VARIABLE: module.as_posix(),
        run_journal.SCRIPTS_VARIABLE: f"{module.parent.as_posix()}/CudaGuard/",
        run_journal.PYTHON_VARIABLE: sys.executable,
    }
    # CMake needs no stand-in. Meson would record its path in the build, and builds nothing with it.
    if not is_cmake(command[0]) and os.path.basename(command[0]) != "meson":
        variables |= _stand_in_variables(machine, f"{module.parent}{run_journal.STAND_IN_DIRECTORY}")
    own = machine.env.get(SKBUILD_VARIABLE, "")
    if own.strip() or _can_set_skbuild_variable(machine, command):
        variables[SKBUILD_VARIABLE] = ";".join(filter(None, [SKBUILD_DEFINE, own]))
    return variables


def _stand_in_variables(machine: Machine, stand_ins: str) -> dict[str, str]:
    """Return the variables that put the stand-ins on PATH, just ahead of the real CMake."""
    cmake, entries = machine.which("cmake"), machine.entries("PATH")
    # Without a CMake, a backend must still see that it has to bring one.
    if not cmake or not machine.platform.models_builds:
        return {}
    if not all(os.access(each, os.X_OK) for each in (_STAND_IN_INTERPRETER, f"{stand_ins}/cmake")):
        return {}
    position = next(n for n, each in enumerate(entries) if os.path.join(each, "cmake") == cmake)
    real = os.path.realpath(cmake)
    return {
        "PATH": os.pathsep.join([*entries[:position], stand_ins, *entries[position:]]),
        run_journal.TOOLS_VARIABLE: os.path.dirname(real if is_cmake(real) else cmake),
    }


def _can_set_skbuild_variable(machine: Machine, command: Sequence[str]) -> bool:
    """Return whether the command names a Python installer, and has no default of its own for the variable."""
    line = " ".join(command)
    if not _BUILDS_PYTHON_PACKAGES.search(line) or SKBUILD_VARIABLE in line:
        return False
    names = {*re.split(r"[\s;&|()'\"]+", line), *command, "GNUmakefile", "makefile", "Makefile"}
    scripts = filter(os.path.isfile, map(machine.absolute, names))
    return not any(SKBUILD_VARIABLE in read_text(path, _LARGEST_SCRIPT) for path in scripts)


def prepare(machine: Machine, use: DirUse | None) -> None:
    """Arm a directory that is about to be configured, or the ExternalProjects of one about to be built."""
    if not use:
        return
    write_entry(machine.env, Entry("configured" if use.configures else "used", use.directory))
    with suppress(OSError, InputError, CannotCheck):  # that CMake stays unguarded
        if use.configures:
            _write_preload(machine, use.directory, "")
        elif machine.platform.models_builds:  # otherwise build files cannot be read
            for inner in _external_dirs(machine, use.directory):
                _write_preload(machine, inner, use.directory)


def clean_up(entries: Sequence[Entry]) -> None:
    """Remove each PreLoad.cmake that no CMake has read, and the directories that were made only for one."""
    for entry in reversed(entries):
        with suppress(OSError):
            if entry.kind == "made" and os.path.isdir(entry.path):
                os.rmdir(entry.path)
            elif entry.kind == "made" and run_journal.DIR_VARIABLE in read_text(entry.path):
                os.remove(entry.path)


def _write_preload(machine: Machine, directory: str, superbuild: str) -> None:
    path = f"{directory}/PreLoad.cmake"
    if os.path.lexists(path):
        return
    missing = [path]
    while not os.path.lexists(parent := os.path.dirname(missing[0])) and parent != missing[0]:
        missing.insert(0, parent)
    for each in missing:
        write_entry(machine.env, Entry("made", each))
    os.makedirs(directory, exist_ok=True)
    template = read_text(f"{cmake_module().parent}/CudaGuard/PreLoad.cmake.in")
    with open(path, "xb") as file:
        file.write(os.fsencode(template.replace("@superbuild@", superbuild)))


def _external_dirs(machine: Machine, directory: str) -> Iterator[str]:
    """Yield the build directories of a generated directory's ExternalProjects, except in-source builds."""
    build = read_build_dir(machine, directory)
    for custom in filter(configure_step, read_build_files(build).custom):
        cd, *steps = steps_of(custom.command)
        first = steps[0] if steps else [""]
        runs_cmake = "cmake" in os.path.basename(first[0]) and first[1:3] != ["-E", "echo_append"]
        if cd[0] == "cd" and runs_cmake and not os.path.exists(f"{cd[-1]}/CMakeLists.txt"):
            yield os.path.join(directory, cd[-1])
