"""Asks GNU make for its commands, provided that its dry run executes nothing."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from ...errors import CannotCheck
from ...local_files import read_bytes
from ...machine.machine import Machine
from .make_output import printed_steps
from .makefiles import changes_recipes, executes_code, read_makefiles
from .shell import Step

_HARMLESS_OPTION = re.compile(
    r"-[BkrRsSwe]+|-[BkrRsSwe]*[jl][\d.]*|-O\w*|--(jobs|load-average|output-sync|jobserver-\w+)(=.*)?"
    r"|--(always-make|keep-going|silent|quiet|stop|(no-)?print-directory|no-builtin-\w+|environment-overrides)"
)
_NAMES_A_PATH = re.compile(r"(?:-[BkrRsSwe]*([Cf])|--(directory|file|makefile)(?:=|$))(.*)")
_ALWAYS_MAKE = re.compile(r"-[BkrRsSwe]*B\w*|--always-make")


class MakeCommand:
    """A command line of make. Raises CannotCheck for an option that may change what is built, or how."""

    def __init__(self, machine: Machine, command: Sequence[str]) -> None:
        self._program = machine.which(command[0]) or ""
        self.directory = machine.cwd
        self._files: list[str] = []
        self._options: list[str] = []
        self._goals: list[str] = []
        self._variables: list[str] = []
        remaining, previous = iter(command[1:]), ""
        for word in remaining:
            if named := _NAMES_A_PATH.fullmatch(word):
                path = named[3] or next(remaining, "")
                self._options += ["-B"] if _ALWAYS_MAKE.match(word.partition(named[1] or "=")[0]) else []
                if (named[1] or named[2]) in ("C", "directory"):
                    self.directory = os.path.realpath(os.path.join(self.directory, path))
                else:
                    self._files.append(path)
            elif _HARMLESS_OPTION.fullmatch(word) or (word.isdigit() and re.search(r"[jl]$|jobs$", previous)):
                self._options.append(word)
            elif word.startswith("-"):
                raise CannotCheck("make was given an option that cudaguard does not support")
            else:
                (self._variables if "=" in word else self._goals).append(word)
            previous = word if word.startswith("-") else ""
        self.makefiles = read_makefiles(self.directory, self._files)

    def steps(self, machine: Machine, only_due: bool) -> list[Step]:
        """Return the commands that make will run, or all commands of its goals. Raises CannotCheck."""
        text = self._vetted_text(machine)
        changes = {"LC_ALL": "C", "MAKEFLAGS": " ".join(_inherited_flags(machine)) or None}
        make = replace(machine, cwd=self.directory, runs_users_code=True).changed(changes)
        if read_bytes(self._program, 4) != b"\x7fELF" or "GNU" not in make.run([self._program, "-v"]).stdout:
            raise CannotCheck("make is not the GNU make executable")
        files = (word for each in self._files for word in ("-f", each))
        dry_run = [self._program, *files, *self._options, *self._variables]
        dry_run += ["-n", "-s", "-j1", "--no-print-directory"]
        # Make really remakes a makefile, unless that is a goal or is marked as old.
        old = [word for each in self.makefiles.names for word in ("-o", each)]
        remade, kept = (make.run([*dry_run, *more, "-k", *self.makefiles.names]) for more in ([], old))
        if remade.stdout != kept.stdout:
            raise CannotCheck("make will regenerate a makefile first")
        # No makefile is due, and as old files they would hide the steps that need them. -B makes all due.
        done = make.run([*dry_run, *([] if only_due else [*old, "-B"]), *self._goals])
        if done.status:
            raise CannotCheck("the dry run of make failed")
        return list(printed_steps(done.stdout, self.directory, text))

    def _vetted_text(self, machine: Machine) -> str:
        """Return all that make reads as code. Raises CannotCheck unless a dry run of it is safe and exact."""
        if not (self.makefiles.names and self.makefiles.is_complete) or "-" in self._files:
            raise CannotCheck("the makefiles that make reads cannot be determined without running it")
        flags = _inherited_flags(machine)
        if machine.env.get("MAKEFILES") or machine.env.get("GNUMAKEFLAGS"):
            raise CannotCheck("MAKEFILES or GNUMAKEFLAGS is set")
        if not all(_HARMLESS_OPTION.fullmatch(each) for each in flags):
            raise CannotCheck("MAKEFLAGS contains an option that cudaguard does not support")
        own = "\n".join([self.makefiles.text, *self._variables])
        if changes_recipes(own):
            raise CannotCheck("the makefile changes the environment or the shell of its recipes")
        # Make expands a variable of the environment like one of its own.
        used = (f"{name}={value}" for name, value in machine.env.items() if name in own or "$" in value)
        text = "\n".join([own, *(each for each in used if not each.startswith("BASH_FUNC_"))])
        if executes_code(text):
            raise CannotCheck("a dry run of this makefile may execute commands")
        return text


def _inherited_flags(machine: Machine) -> list[str]:
    """Return the options in MAKEFLAGS, without a jobserver, whose descriptors a dry run does not get."""
    flags = (each for each in machine.env.get("MAKEFLAGS", "").split() if not each.startswith("--jobserver"))
    return [each if each.startswith("-") else f"-{each}" for each in flags]
