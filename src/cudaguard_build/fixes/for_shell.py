"""Fixes made of variables and commands: for files that exist, and for a build that has not begun."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..edits import ChangePackage, Edit, FileEdit, LinkEdit
from ..errors import CannotCheck
from ..facts.scene import Scene
from ..host import Host
from ..report import Fix, Stage
from .apply import changed_variables, chosen_toolkit, commands, linker_flags, shell_lines, summary, with_flags


class ShellMender:
    """`scene_for` reads the machine as a given environment shows it."""

    def __init__(self, host: Host, scene_for: Callable[[Host], Scene]) -> None:
        self._host = host
        self._scene_for = scene_for

    def scene_after(self, edits: Sequence[Edit]) -> Scene:
        scene = self._scene_for(self._host.changed(self._variables(edits)))
        return replace(scene, changes=tuple(edit for edit in edits if isinstance(edit, FileEdit)))

    def spell(self, edits: Sequence[Edit], holds: Callable[[Scene], bool], stages: tuple[Stage, ...]) -> Fix:
        variables = self._variables(edits)
        is_cached = chosen_toolkit(edits) or any(isinstance(edit, LinkEdit) for edit in edits)
        caveat = " (CMake reads this only in a new build folder)" if is_cached else ""
        to_run = commands(edits)
        shell = "\n".join([*shell_lines(variables), *map(shlex.join, to_run)])
        # The files of a package that is not installed yet cannot be read.
        tried = () if any(isinstance(edit, ChangePackage) for edit in edits) else stages
        return Fix(summary(edits) + caveat, tried, shell, variables, commands=to_run)

    def _variables(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        variables = changed_variables(self._host, edits)
        if flags := linker_flags(edits):
            variables["LDFLAGS"] = with_flags(self._host.env.get("LDFLAGS", ""), flags)
        if toolkit := chosen_toolkit(edits):
            if toolkit.pin:
                raise CannotCheck("no variable names single libraries")
            variables["CUDAToolkit_ROOT"] = toolkit.root
        return variables
