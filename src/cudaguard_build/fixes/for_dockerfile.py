"""Fixes for an image, as lines to add to the last stage of its Dockerfile."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..edits import (
    ChangePackage,
    Edit,
    InstallSystemPackage,
    MakeExecutable,
    PrependPathEntry,
    RemoveCacheFile,
    RemoveFromImage,
    SetVariable,
    ShellEdit,
    merged,
)
from ..errors import CannotCheck
from ..images.config import Config
from ..images.runtime import library_dir
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..machine.rooted import RootedFileSystem
from ..machine.tree import Node, pending_file
from ..report import Stage
from .apply import summary
from .for_installer import install_commands
from .plan import Assignment, Command, FixPlan, assignments

_INSTALLERS = {
    "apt-get": "apt-get update && apt-get install -y --no-install-recommends {}"
    " && rm -rf /var/lib/apt/lists/*",
    "dnf": "dnf install -y {} && dnf clean all",
    "microdnf": "microdnf install -y {} && microdnf clean all",
    "yum": "yum install -y {} && yum clean all",
}
_PLAIN_WORD = re.compile(r"[\w@%+=:,./-]+", re.ASCII)


class DockerfileBackend:
    """`at_rest` is the image as it is stored. `input_for` starts a changed one, and reads what to check."""

    def __init__(
        self, at_rest: Machine, config: Config, before: CheckInput, input_for: Callable[[Machine], CheckInput]
    ) -> None:
        self._machine, self._before, self._input_for = at_rest, before, input_for
        self._config = config

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        machine = self._machine
        assert isinstance(machine.fs, RootedFileSystem)
        list(self._lines(edits))  # raises CannotCheck if they cannot be written
        fs = machine.fs.changed(dict(self._changed_files(machine.fs, edits)))
        # A Dockerfile cannot unset a variable.
        variables = {name: value or "" for name, value in machine.variables_after(edits).items()}
        after = self._input_for(replace(machine.changed(variables), fs=fs))
        return replace(after, machine=after.machine.after([x for x in edits if isinstance(x, ChangePackage)]))

    def _changed_files(
        self, fs: RootedFileSystem, edits: Sequence[Edit]
    ) -> Iterator[tuple[str, Node | None]]:
        for edit in edits:
            match edit:
                case RemoveFromImage() | RemoveCacheFile():
                    yield edit.path, None
                case InstallSystemPackage():
                    yield os.path.join(library_dir(self._machine), edit.brings), pending_file()
                case MakeExecutable() if node := fs.look_up(edit.path).node:
                    yield fs.resolve(edit.path), replace(node, mode=node.mode | 0o555)
                case PrependPathEntry() if fs.resolve(edit.entry) == fs.resolve(library_dir(self._machine)):
                    raise CannotCheck("it would hide the libraries that every other program brings")
                case _ if not isinstance(edit, ShellEdit | ChangePackage):
                    raise CannotCheck("a Dockerfile cannot make this change")

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan:
        installs = any(isinstance(each, ChangePackage | InstallSystemPackage) for each in edits)
        return FixPlan(
            tuple(edits),
            f"{summary(edits)}, at the end of the Dockerfile's last stage",
            verified=() if installs else stages,  # what is not installed yet cannot be read
            assignments=self._assignments(edits),
            dockerfile=tuple(self._lines(edits)),
        )

    def _assignments(self, edits: Sequence[Edit]) -> tuple[Assignment, ...]:
        return assignments(self._machine.env, self._machine.variables_after(edits))

    def _lines(self, edits: Sequence[Edit]) -> Iterator[str]:
        replaced = {each.variable for each in edits if isinstance(each, SetVariable)}
        for each in self._assignments(edits):
            is_unknown = not (self._config.knows_env or each.variable in replaced)
            yield f'ENV {each.variable}="{_value(each, is_unknown)}"'
        as_root, python = list(self._system_steps(edits)), self._before.python
        installs = list(map(self._run, self._package_commands(edits)))
        if python and not self._before.machine.fs.allows(python.site, os.W_OK):
            as_root, installs = [*as_root, *installs], []
        if as_root and (user := self._config.user) and user.partition(":")[0] not in ("root", "0"):
            as_root = ["USER 0", *as_root, f"USER {_plain(user)}"]
        yield from (*as_root, *installs)

    def _system_steps(self, edits: Sequence[Edit]) -> Iterator[str]:
        if packages := dict.fromkeys(each.name for each in edits if isinstance(each, InstallSystemPackage)):
            installer = next(filter(self._machine.which, _INSTALLERS), None)
            if not installer or not self._machine.which("/bin/sh"):
                raise CannotCheck("the image has no package manager")
            yield "RUN " + _INSTALLERS[installer].format(" ".join(map(_plain, packages)))
        if files := [each.path for each in edits if isinstance(each, RemoveFromImage | RemoveCacheFile)]:
            yield self._run(("rm", "-f", *files))
        if files := [each.path for each in edits if isinstance(each, MakeExecutable)]:
            yield self._run(("chmod", "a+rx", *files))

    def _package_commands(self, edits: Sequence[Edit]) -> Iterator[Command]:
        machine, python = self._before.machine, self._before.python
        if not (changes := merged(each for each in edits if isinstance(each, ChangePackage))):
            return
        if not python:
            raise CannotCheck("the image has no Python")
        is_managed = machine.fs.glob(python.prefix, "lib*/python3*/EXTERNALLY-MANAGED")
        for command in install_commands(machine, python, changes):
            if "pip" in command and "--python" in command and command[0] != "uv":
                raise CannotCheck("the image has neither pip nor uv")
            yield (*command, "--break-system-packages") if is_managed and "pip" in command else command

    def _run(self, command: Command) -> str:
        """Return a RUN line, in the form without a shell unless there is one and no word needs quoting."""
        if not self._machine.which(command[0]):
            raise CannotCheck(f"the image has no {command[0]}")
        if self._machine.which("/bin/sh") and all(map(_PLAIN_WORD.fullmatch, command)):
            return f"RUN {' '.join(command)}"
        return f"RUN {json.dumps(command, ensure_ascii=False)}"


def _plain(word: str) -> str:
    if not _PLAIN_WORD.fullmatch(word):
        raise CannotCheck("a name in the image has a character that a Dockerfile would interpret")
    return word


def _value(assignment: Assignment, is_unknown: bool) -> str:
    """Return the text between an ENV line's quotes. It refers to the old value if it only adds to that."""
    name, old, new = assignment.variable, assignment.old, assignment.new or ""
    if old and new.endswith(f":{old}"):
        return f"{_escaped(new.removesuffix(old))}${{{name}}}"
    # An empty entry would stand for the working directory.
    return _escaped(new) + (f"${{{name}:+:${name}}}" if is_unknown and not old else "")


def _escaped(text: str) -> str:
    return re.sub(r'["$\\]', r"\\\g<0>", text)
