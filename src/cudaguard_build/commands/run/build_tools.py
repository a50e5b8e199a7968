"""Finds the build directory that a cmake, make or ninja command will work in."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ...builds.cmake.presets import binary_dir
from ...machine.machine import Machine

_WITH_A_VALUE = (
    *("-S", "-B", "-C", "-D", "-U", "-G", "-T", "-A", "--build", "--workflow"),
    *("--toolchain", "--install-prefix", "--preset", "--project-file", "--log-level"),
)
_TOUCHES_NO_DIR = (
    *("-E", "-P", "-N", "-h", "--help", "--version"),
    *("--install", "--open", "--find-package", "--list-presets", "--system-information"),
)
_TOOLS = {"make": "make", "gmake": "make", "ninja": "ninja", "ninja-build": "ninja"}


class DirUse(NamedTuple):
    directory: str
    configures: bool


def is_cmake(program: str) -> bool:
    return _name(program) in ("cmake", "cmake3")


def tool_of(command: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Return make, ninja, meson (for `meson compile`) or nothing, with the arguments that follow."""
    name = _name(command[0])
    if name.startswith("python") and list(command[1:3]) == ["-m", "mesonbuild.mesonmain"]:
        name, command = "meson", command[2:]
    if name == "meson" and list(command[1:2]) == ["compile"]:
        return name, command[2:]
    return _TOOLS.get(name, ""), command[1:]


def _name(program: str) -> str:
    return os.path.normcase(os.path.basename(program)).removesuffix(".exe")


def dir_of_command(machine: Machine, command: Sequence[str]) -> DirUse | None:
    """Return the directory that a build tool will use, or None for another program or if unknown."""
    program, *arguments = command
    if is_cmake(program):
        return dir_of_cmake(machine, arguments)
    if _name(program) not in ("make", "gmake", "ninja"):
        return None
    directory = machine.cwd
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if word.startswith(("-C", "--directory")):
            value = word.removeprefix("-C").removeprefix("--directory").lstrip("=")
            directory = os.path.join(directory, value or following)
    return DirUse(os.path.normpath(directory), configures=False)


def dir_of_cmake(machine: Machine, arguments: Sequence[str]) -> DirUse | None:
    options, paths = _parse(arguments)
    if any(name in _TOUCHES_NO_DIR or name.startswith("--help") for name in options):
        return None
    if "--build" in options:
        preset_name = options.get("--preset", "")
        built = options["--build"] or binary_dir(machine.cwd, "build", preset_name, machine.env)
        return DirUse(os.path.normpath(machine.absolute(built)), configures=False) if built else None
    source, directory = options.get("-S"), options.get("-B")
    for each in paths:
        path = machine.absolute(each).removesuffix("/CMakeCache.txt").removesuffix("/CMakeLists.txt")
        if os.path.exists(f"{path}/CMakeCache.txt"):
            directory = directory or path
        else:
            source = source or path
    preset = options.get("--preset") or options.get("--workflow")
    if not (source or directory or preset):
        return None
    source = os.path.normpath(machine.absolute(source or "."))
    if preset and not directory:
        kind = "workflow" if "--workflow" in options else "configure"
        directory = binary_dir(source, kind, preset, machine.env)
        if directory is None:
            return None
    directory = os.path.normpath(machine.absolute(directory or "."))
    is_a_project = os.path.exists(f"{source}/CMakeLists.txt") or os.path.exists(f"{directory}/CMakeCache.txt")
    return DirUse(directory, configures=True) if is_a_project else None


def _parse(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return CMake's options with their last values, and its other words."""
    options: dict[str, str] = {}
    paths = []
    pending = list(arguments)
    while pending and (word := pending.pop(0)) != "--":
        if not word.startswith("-"):
            paths += [word] if word else []
            continue
        name, _, value = (
            word.partition("=") if word.startswith("--") else (word[:2], "", word[2:].lstrip("="))
        )
        if not value and name in _WITH_A_VALUE and pending and not pending[0].startswith("-"):
            value = pending.pop(0)
        options[name] = value
    return options, paths
