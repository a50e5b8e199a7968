"""Sorts the steps of a build into the calls that can be checked, those that cannot, and the rest."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ... import catalog
from ...coverage import Item, Weight
from ...errors import CannotCheck
from ...machine.machine import Machine
from ..cmake.nvcc_calls.call import CUDA_OPTION, NAMES_NVCC
from .calls import Call, parse_call
from .shell import TOOL_VARIABLE, Command, Step, simple_commands

_CUDA_SOURCE = re.compile(r"""(?<![^\s"';=()])[^\s"';=()]+\.cu(?![\w.])""")
_ONLY_HANDLES_FILES = re.compile(
    r"echo|printf|rm|cp|mv|ln|mkdir|touch|cat|sed|install|test|\[|:|true|which|ls|grep|chmod|clang-format"
)
_ONLY_READS = frozenset(["--version", "-V", "-M", "-MM", "symbolextractor"])  # the last is Meson's
_REDIRECTED = re.compile(r">\s*([^\s>&;|]+)")
_RUNS_IN_NVCCS_SHELL = re.compile(r"`|\$\(")
Vetting = Callable[[Machine, Call], None]  # raises CannotCheck for a call whose tools must not be run


@dataclass
class Listing:
    calls: list[Call] = field(default_factory=list)  # with the paths of their programs, where those exist
    skipped: list[Item] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    started: set[str] = field(default_factory=set)  # the programs that have to start for the build to succeed
    has_unknown_step: bool = False  # so far; such a step may fetch or build anything
    may_get_files: bool = False  # some call follows such a step


def list_calls(machine: Machine, steps: Iterable[Step], vet: Vetting | None = None) -> Listing:
    """Return what the steps do. Nothing is run."""
    listing = Listing()
    for step in steps:
        try:
            commands = list(simple_commands(step))
        except CannotCheck as reason:
            _set_aside(listing, step.text, str(reason))
            listing.has_unknown_step |= not step.is_optional
            commands = []
        known = len(listing.calls)
        for command in commands:
            _add(machine, listing, command, step.is_optional, vet)
        if len(listing.calls) == known:
            written = (*step.outputs, *_REDIRECTED.findall(step.text))
            listing.others += [shlex.join(written)] if written else []
    return listing


def involves_cuda(text: str) -> bool:
    """Return whether a command names nvcc, one of its options, a CUDA source or a CUDA library."""
    return _compiles_cuda(text) or any(
        catalog.is_cuda_library(f"lib{name}.so") for name in re.findall(r"(?<!\S)-l(\w+)", text)
    )


def _compiles_cuda(text: str) -> bool:
    return bool(NAMES_NVCC.search(text) or CUDA_OPTION.search(text) or _CUDA_SOURCE.search(text))


def _add(
    machine: Machine, listing: Listing, command: Command, is_optional: bool, vet: Vetting | None
) -> None:
    text, program = shlex.join(command.words), os.path.basename(command.words[0])
    has_own_variables = any(_affects_tools(machine, *each) for each in command.variables.items())
    try:
        earlier = "\n".join(listing.others) if re.search("@|-optf|--options-file", text) else ""
        call = parse_call(command.words, command.directory, earlier)
        if call and command.may_fail:
            _set_aside(listing, text, "its command is allowed to fail", Weight.MINOR)
        elif call and has_own_variables and not _is_a_missing_nvcc(call):
            _set_aside(listing, text, "its command sets variables that affect the compiler")
        elif call:
            call = _located(machine, call, listing)._replace(is_optional=is_optional)
            if vet and (call.is_nvcc or call.action != "archive"):
                vet(machine, call)
            listing.calls.append(call)
            listing.may_get_files |= listing.has_unknown_step and not is_optional
        elif _ONLY_HANDLES_FILES.fullmatch(program) or _ONLY_READS.intersection(command.words):
            listing.others.append(text)
        else:
            listing.has_unknown_step |= not is_optional
            _set_aside(listing, text, "its command is not a direct call to nvcc or another compiler")
    except CannotCheck as reason:
        _set_aside(listing, text, str(reason))
        return
    if not (call or command.may_fail or has_own_variables or is_optional) and "/" in command.words[0]:
        listing.started.add(os.path.normpath(os.path.join(command.directory, command.words[0])))


def _is_a_missing_nvcc(call: Call) -> bool:
    """Return whether a call's nvcc is missing, so that it fails whatever the variables are."""
    return call.is_nvcc and os.path.isabs(call.program) and not os.path.exists(call.program)


def _affects_tools(machine: Machine, name: str, value: str) -> bool:
    """Return whether a variable changes what a tool does. Directories at the end of PATH hide no tool."""
    old = machine.env.get(name, "")
    appends_to_path = name == "PATH" and re.match(rf'{re.escape(old)}:|"?\$(PATH|{{PATH}})"?:', value)
    is_extended = appends_to_path and machine.which("gcc")
    return bool(TOOL_VARIABLE.fullmatch(name)) and value != old and not is_extended


def _located(machine: Machine, call: Call, listing: Listing) -> Call:
    """Return a call with the path of its program. Raises CannotCheck if it cannot be tried."""
    if not os.path.isdir(call.directory):
        raise CannotCheck("its command's working directory does not exist")
    if not call.is_nvcc and any(language == "CUDA" for _, language in call.sources):
        raise CannotCheck("it is compiled by a compiler other than nvcc")
    if call.is_nvcc and any(map(_RUNS_IN_NVCCS_SHELL.search, call.arguments)):
        raise CannotCheck("nvcc would pass part of its command to a shell")
    named = os.path.join(call.directory, call.program) if "/" in call.program else call.program
    if path := machine.which(named):
        return call._replace(program=path)
    is_relative = not all(map(os.path.isabs, machine.entries("PATH")))
    if not call.is_nvcc or (listing.has_unknown_step and "/" in named) or (is_relative and "/" not in named):
        raise CannotCheck(f"{call.program} is not installed yet")
    return call._replace(program=named)


def _set_aside(listing: Listing, text: str, reason: str, weight: Weight = Weight.ESSENTIAL) -> None:
    listing.others.append(text)
    if not involves_cuda(text) or re.fullmatch(r"\s*(echo|printf|rm)\b[^;&|`(]*", text):
        return
    named = _CUDA_SOURCE.search(text) or re.search(r"(?<=\s-o )[\w./+-]+", text)
    name = os.path.basename(named[0]) if named else "a command"
    listing.skipped.append(Item("compile" if _compiles_cuda(text) else "link", "file", name, reason, weight))
