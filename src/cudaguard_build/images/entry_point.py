"""What an image's ENTRYPOINT and CMD start, and what keeps the kernel from executing a program."""

import os
import re
from collections.abc import Sequence

from ..formats.elf.binary import BadFile, Binary
from ..machine.machine import Machine
from .config import Config
from .container import Launch, Obstacle, closed_directory
from .scripts import Scripts, is_shell

_MAX_DEPTH = 8
_SHEBANG_BYTES = 256  # the kernel reads no more
_NO_SUCH_FILE, _DENIED = "no such file or directory", "permission denied"
_FORMAT_ERROR = "exec format error"
# A command line that starts with the path of its program, which is then certain to be run.
_STARTS_WITH_A_PATH = re.compile(r"\s*(?:exec\s+)?([\w.+-]*/[\w./+-]+)(?:[ \t][^|\n]*)?\s*")


def read_launch(machine: Machine, config: Config) -> Launch:
    launch, scripts = Launch(), Scripts(machine)
    for path in config.setup_scripts:
        scripts.read(path)
    if config.command:
        launch.first = _shown(config.command[0])
        launch.obstacle = _follow(machine, config.command, launch, scripts)
        scripts.read_arguments(config.command)
    launch.named, launch.doubt = scripts.programs, scripts.doubt
    launch.changes_directory = scripts.changes_directory
    return launch


def _shown(word: str) -> str:
    """Return a program's name without the arguments that were written into it, which may be secret."""
    name, *rest = word.split(maxsplit=1) or [""]
    return re.sub("=.*", "=...", name) + " ..." * len(rest)


def _follow(machine: Machine, command: Sequence[str], launch: Launch, scripts: Scripts) -> Obstacle | None:
    """Record the programs that a command certainly runs, and return what keeps one of them from running."""
    user = ""  # the script whose interpreter is being followed
    is_by_shell = False
    for _ in range(_MAX_DEPTH):
        name, *arguments = command
        path = os.path.normpath(machine.absolute(name)) if "/" in name else _on_path(machine, name)
        if not path or not machine.fs.exists(path):
            return _missing(machine, name, user)
        start = machine.fs.read_bytes(path, _SHEBANG_BYTES)
        if start.startswith(b"#!"):
            line = os.fsdecode(start[2:].partition(b"\n")[0])
            if obstacle := _without_permission(machine, path) or _bad_shebang(path, line):
                return obstacle
            scripts.read(path)
            command, user, is_by_shell = [*line.strip().split(maxsplit=1), path, *arguments], path, False
            continue
        if is_by_shell and not start.startswith(machine.platform.magic):  # the shell runs it as a script
            scripts.read(path)
            return _without_permission(machine, path)
        obstacle = obstacle_of(machine, path)
        if not obstacle or obstacle.needs_chmod:
            launch.programs.append(path)
        if obstacle:
            return obstacle
        if is_shell(name):
            scripts.read_startup_files(arguments)
        if os.path.basename(name) == "env" and arguments and re.fullmatch(r"[\w./][\w./+-]*", arguments[0]):
            command = arguments
        elif (
            is_shell(name)
            and arguments[:1] == ["-c"]
            and (match := _STARTS_WITH_A_PATH.fullmatch("".join(arguments[1:2])))
        ):
            command, user, is_by_shell = [match[1]], "", True
        else:
            return None
    return None


def _on_path(machine: Machine, name: str) -> str | None:
    """Return the program of that name, or else a file that lacks only the permission to be it."""
    paths = [machine.absolute(os.path.join(each, name)) for each in machine.entries("PATH")]
    found = [*filter(machine.fs.is_executable, paths), *filter(machine.fs.is_file, paths)]
    return found[0] if found else None


def _missing(machine: Machine, name: str, script: str) -> Obstacle:
    path, shown = machine.absolute(name), _shown(name)
    hint = "copy it into the last stage, or correct ENTRYPOINT and CMD"
    if "/" not in name:
        cause, symptom = "is not on PATH", "executable file not found in $PATH"
    elif closed := closed_directory(machine, path):
        cause, symptom = f"is in {closed}, which the image's USER may not enter", _DENIED
        hint = f"install it outside {closed}"
    elif machine.fs.is_link(path):
        cause, symptom = (
            f"is a symlink to {machine.fs.resolve(path)}, which is not in the image",
            _NO_SUCH_FILE,
        )
    else:
        cause, symptom = "is not in the image", _NO_SUCH_FILE
    if script:
        return Obstacle(
            script, f"its interpreter {shown} {cause}", symptom, f"install {shown}, or change the #! line"
        )
    if len(name.split()) > 1:
        hint = (
            'in the JSON form of ENTRYPOINT and CMD, write each argument as a string of its own: ["a", "b"]'
        )
    return Obstacle(shown, f"it {cause}", symptom, hint)


def _without_permission(machine: Machine, path: str) -> Obstacle | None:
    if machine.fs.is_dir(path):
        return Obstacle(path, "it is a directory", _DENIED, "name the program inside it")
    if not machine.fs.is_executable(path):
        return Obstacle(
            path, "it is not executable", _DENIED, "copy it with COPY --chmod=755", needs_chmod=True
        )
    return None


def _bad_shebang(path: str, line: str) -> Obstacle | None:
    words = line.split()
    if line.endswith("\r") and (len(words) == 1 or words[0].endswith("/env")):
        hint = "save it with LF line endings, and rebuild the image"
        return Obstacle(path, "its lines end in CR LF, so its interpreter is not found", _NO_SUCH_FILE, hint)
    return (
        None if words else Obstacle(path, "its #! line is empty", _FORMAT_ERROR, "name its interpreter there")
    )


def obstacle_of(machine: Machine, path: str) -> Obstacle | None:
    """Return why the kernel will not execute an existing file that is not a script."""
    fs = machine.fs
    if fs.is_dir(path) or not fs.allows(path, os.R_OK):
        return _without_permission(machine, path)
    program = machine.platform.read_binary(fs, path)
    if isinstance(program, BadFile) and program.kind != "32-bit":
        hint = "copy it again from the stage that builds it; a script needs a #! line at its very start"
        return Obstacle(path, f"it is {program.what}", _FORMAT_ERROR, hint)
    if isinstance(program, Binary) and program.arch != machine.arch:
        cause = f"it is built for {program.arch}, but the image is for {machine.arch}"
        return Obstacle(path, cause, _FORMAT_ERROR, "build every stage for the same platform")
    if isinstance(program, Binary) and program.interpreter and not fs.exists(program.interpreter):
        hint = "use a base image with the same C library as the build stage; Alpine and scratch lack glibc"
        return Obstacle(path, f"its loader, {program.interpreter}, is not in the image", _NO_SUCH_FILE, hint)
    return _without_permission(machine, path)
