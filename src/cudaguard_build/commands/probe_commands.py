"""Checks a Ninja directory, or a file with the output of `make -n`."""

import os
import re
from functools import partial
from typing import BinaryIO

import webencodings

from .. import limits
from ..builds.commands.listing import Listing, list_calls
from ..builds.commands.make_output import printed_steps
from ..builds.commands.makefiles import changes_recipes, read_makefiles
from ..builds.commands.ninja_file import NinjaFile
from ..builds.commands.trust import require_installed_tools
from ..coverage import Item, Weight
from ..errors import InputError
from ..machine.machine import Machine
from ..report import Report
from ..settings import Settings
from .check_commands import CommandBuild, check_commands

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")


def probe_ninja(machine: Machine, settings: Settings, directory: str) -> Report:
    """Check all the commands of a Ninja directory, whether or not they have run."""
    machine.require_build_model("checking a Ninja build directory")
    ninja = NinjaFile(directory)
    read = partial(list_calls, steps=ninja.all_steps())
    listing = read(machine)
    if ninja.is_stale:
        reason = "the project has changed since build.ninja was written"
        listing.skipped.append(Item("link", "build", "", reason, Weight.LOUD))
    return check_commands(machine, settings, CommandBuild(directory, directory, read), listing)


def probe_commands(machine: Machine, settings: Settings, source: str | os.PathLike[str] | BinaryIO) -> Report:
    """Check the commands that a dry run has printed, as if it had begun in the working directory."""
    machine.require_build_model("checking build commands")
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the input"
    steps = list(printed_steps(_decoded(_read(source, name), name), machine.cwd))

    def read(changed: Machine) -> Listing:
        return list_calls(changed, steps, require_installed_tools)

    listing = read(machine)
    if not (listing.calls or listing.skipped):
        raise InputError(f"{name} contains no compile or link commands; use `make -n -B` to print them all")
    build = CommandBuild("the commands", machine.cwd, read)
    if any(changes_recipes(read_makefiles(each).text) for each in {call.directory for call in listing.calls}):
        build = build._replace(doubt="the makefile changes the environment or shell that its commands run in")
    return check_commands(machine, settings, build, listing)


def _read(source: str | os.PathLike[str] | BinaryIO, name: str) -> bytes:
    try:
        if not isinstance(source, str | os.PathLike):
            return source.read(limits.TOOL_OUTPUT + 1)
        with open(source, "rb") as file:
            return file.read(limits.TOOL_OUTPUT + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from None


def _decoded(data: bytes, name: str) -> str:
    """Return the text of a file, however a shell or an editor has saved it."""
    if data.startswith(_COMPRESSED):
        raise InputError(f"{name} is compressed; decompress it first")
    if len(data) > limits.TOOL_OUTPUT:
        raise InputError(str(limits.exceeded(name, limits.TOOL_OUTPUT, "bytes")))
    text = webencodings.decode(data, "utf-8")[0].replace("\0", "")
    return re.sub(r"\r+\n?", "\n", _COLOUR.sub("", text))
