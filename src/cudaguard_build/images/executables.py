"""What keeps the kernel from executing a file of an image."""

import os
import re

from ..formats.elf.binary import BadFile, Binary
from ..machine.machine import Machine
from .container import Obstacle, closed_directory

_NO_SUCH_FILE, _DENIED = "no such file or directory", "permission denied"
_FORMAT_ERROR = "exec format error"


def without_arguments(word: str) -> str:
    """Return a program's name without the arguments that were written into it, which may be secret."""
    name = re.split(r"[^\w./+-]", word, maxsplit=1)[0]
    return name if name == word else f"{name} ..."


def why_not_found(machine: Machine, name: str, script: str) -> Obstacle:
    """Return the obstacle for a command that leads to no file. `script` names it on its #! line, if any."""
    path, shown = machine.absolute(name), without_arguments(name)
    hint = "copy it into the last stage, or correct ENTRYPOINT and CMD"
    if "/" not in name:
        cause, symptom = "is not on PATH", "executable file not found in $PATH"
        if machine.which(f"{name}3"):
            hint = f"use {name}3, which the image has"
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


def without_permission(machine: Machine, path: str) -> Obstacle | None:
    if machine.fs.is_dir(path):
        return Obstacle(path, "it is a directory", _DENIED, "name the program inside it")
    if not machine.fs.is_executable(path):
        return Obstacle(
            path, "it is not executable", _DENIED, "copy it with COPY --chmod=755", needs_chmod=True
        )
    return None


def bad_shebang(path: str, line: str) -> Obstacle | None:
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
        return without_permission(machine, path)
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
    return without_permission(machine, path)
