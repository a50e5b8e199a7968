"""Fixes made of exported variables: for files that exist, and for a build that has not begun."""

from collections.abc import Callable, Sequence

from ..edits import Edit, LinkEdit
from ..errors import CannotCheck
from ..facts.scene import Scene
from ..host import Host
from ..report import Fix, Stage
from .apply import changed_variables, chosen_toolkit, linker_flags, shell_lines, summary, with_flags


class ShellMender:
    """`scene_for` reads the machine as a given environment shows it."""

    def __init__(self, host: Host, scene_for: Callable[[Host], Scene]) -> None:
        self._host = host
        self._scene_for = scene_for

    def scene_after(self, edits: Sequence[Edit]) -> Scene:
        return self._scene_for(self._host.changed(self._variables(edits)))

    def spell(self, edits: Sequence[Edit], holds: Callable[[Scene], bool], stages: tuple[Stage, ...]) -> Fix:
        variables = self._variables(edits)
        is_cached = chosen_toolkit(edits) or any(isinstance(edit, LinkEdit) for edit in edits)
        caveat = " (CMake reads this only in a new build folder)" if is_cached else ""
        return Fix(summary(edits) + caveat, stages, "\n".join(shell_lines(variables)), env=variables)

    def _variables(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        variables = changed_variables(self._host, edits)
        if flags := linker_flags(edits):
            variables["LDFLAGS"] = with_flags(self._host.env.get("LDFLAGS", ""), flags)
        if toolkit := chosen_toolkit(edits):
            if toolkit.pin:
                raise CannotCheck("no variable names single libraries")
            variables["CUDAToolkit_ROOT"] = toolkit.root
        return variables
