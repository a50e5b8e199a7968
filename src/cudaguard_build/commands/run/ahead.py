"""Checks the commands that make or Ninja is about to run."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ...builds.commands.listing import Listing, list_calls
from ...builds.commands.make_dry_run import MakeCommand
from ...builds.commands.ninja_file import NinjaFile
from ...builds.commands.shell import Step
from ...cmake_files.build_dir import read_build_dir
from ...errors import CannotCheck, InputError
from ...local_files import read_text
from ...machine.machine import Machine
from ...protocol import File
from ...report import Report
from ...settings import Settings
from ..check_commands import CommandBuild, check_commands
from ..probe_build_dir import probe_if_generated
from .build_tools import tool_of
from .generated_files import settings_of

_MAY_USE_CUDA = re.compile(r"nvcc|cuda|\.cu\b|-lcu|-lnccl", re.IGNORECASE)
_NINJA_OPTION = re.compile(r"(-[Cfjkl]|--jobs|--load-average)=?(.*)")
_VERBOSITY_OPTIONS = ("-v", "--verbose", "--quiet")


def check_ahead(machine: Machine, settings: Settings, command: Sequence[str]) -> Report | None:
    """Return the report on the commands that are sure to run, or None where they cannot be read safely."""
    tool, arguments = tool_of(command)
    try:
        if not machine.which(command[0]):
            return None
        if tool == "make":
            return _check_make(machine, settings, command)
        return _check_ninja(machine, settings, tool, arguments)
    except (CannotCheck, InputError) as reason:
        machine.log(f"skipping the check before the build: {reason}")
        return None


def _check_make(machine: Machine, settings: Settings, command: Sequence[str]) -> Report | None:
    make = MakeCommand(machine, command)
    if not _MAY_USE_CUDA.search(" ".join([make.makefiles.text, *command[1:]])):
        return None
    return _check(machine, settings, make.directory, make.steps)


def _check_ninja(machine: Machine, settings: Settings, tool: str, arguments: Sequence[str]) -> Report | None:
    options, targets = _ninja_arguments(arguments)
    directory = os.path.realpath(machine.absolute(options.get("-C", ".")))
    name = options.get("-f", "build.ninja")
    is_cmake = os.path.exists(f"{directory}/CMakeCache.txt")
    if is_cmake and (targets not in ([], ["all"]) or "-f" in options or _was_guarded(directory)):
        return None
    text = read_text(os.path.join(directory, name), 1 << 30)
    if not (_MAY_USE_CUDA.search(text) or (not is_cmake and re.search(r"(?m)^(include|subninja) ", text))):
        return None
    ninja = NinjaFile(directory, name)
    if tool == "meson":  # which names a target without the prefix and the suffix of its file
        spellings = ([each, f"lib{each}.so", f"lib{each}.a"] for each in targets)
        targets = [next(filter(ninja.has, each), each[0]) for each in spellings]
    if ninja.is_stale or not all(map(ninja.has, targets)):
        raise CannotCheck("Ninja will regenerate its build file first, or a target is unknown")
    if is_cmake:
        is_due = any("nvcc" in each.text for each in ninja.steps_for(targets, True))
        return _check_cmake(machine, directory) if is_due else None
    return _check(machine, settings, directory, lambda _, only_due: ninja.steps_for(targets, only_due))


def _ninja_arguments(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the options and the targets. Raises CannotCheck for an option that may build nothing."""
    options, targets = {}, []
    remaining = iter(arguments)
    for word in remaining:
        if option := _NINJA_OPTION.fullmatch(word):
            options[option[1]] = option[2] or next(remaining, "")
        elif not word.startswith("-"):
            targets.append(word)
        elif word not in _VERBOSITY_OPTIONS:
            raise CannotCheck("the Ninja command has an option that cudaguard does not support")
    return options, targets


def _was_guarded(directory: str) -> bool:
    return any(os.path.exists(each.under(directory)) for each in (File.REACHED, File.REPORT))


def _check_cmake(machine: Machine, directory: str) -> Report | None:
    """Check a directory that CMake has generated without the guard, as its configure would have been."""
    build_dir = read_build_dir(machine, directory)
    settings = settings_of(machine, build_dir)
    if settings.mode == "OFF":
        return None
    return probe_if_generated(machine, replace(settings, expect_cuda=False), build_dir)


def _check(
    machine: Machine, settings: Settings, directory: str, steps: Callable[[Machine, bool], list[Step]]
) -> Report | None:
    def read(changed: Machine, only_due: bool = True) -> Listing:
        return list_calls(changed, steps(changed, only_due))

    listing = read(machine)
    if not any(each.is_nvcc or each.action == "link" for each in listing.calls):
        return None
    # These two settings apply to everything that the command builds, so they are checked afterwards.
    settings = replace(settings, required=False, expect_cuda=False)
    build = CommandBuild(directory, directory, read, partial(read, only_due=False), is_running=True)
    return check_commands(machine, settings, build, listing)
