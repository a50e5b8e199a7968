"""Fixes for a build that is known only by its commands: setting variables and deleting stale outputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..edits import AddRpathLink, AddRunpath, AddUnversionedLink, Edit, LinkEdit, PrependPathEntry, SetupEdit
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..report import Stage
from .for_shell import PLAIN_NVCC, ShellBackend
from .plan import FixPlan


class CommandsBackend(ShellBackend):
    """Tries a fix by reading the commands again under its variables.

    Neither make nor Ninja rebuilds a file when a variable changes, so `outputs` returns the files to delete:
    the outputs of the links and, if its argument is True, also those of nvcc's compiles.
    """

    def __init__(
        self,
        check_input: CheckInput,
        machine: Machine,
        input_for: Callable[[Machine], CheckInput],
        outputs: Callable[[bool], Iterable[str]],
    ) -> None:
        super().__init__(machine, input_for, PLAIN_NVCC)
        self._outputs = outputs
        lines = (" ".join((*each.flags, *each.libraries)) for each in check_input.build.targets)
        self._has_own_runpath = any("-rpath" in each.replace("-rpath-link", "") for each in lines)

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        return super().input_after(self._as_variables(edits))

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan:
        edits = self._as_variables(edits)
        plan = super().to_plan(edits, holds, stages)
        if any(isinstance(each, PrependPathEntry) and each.variable == "LD_LIBRARY_PATH" for each in edits):
            plan = replace(plan, summary=f"{plan.summary} (set LD_LIBRARY_PATH again in each new shell)")
        if not any(isinstance(each, LinkEdit | SetupEdit) for each in plan.edits) and not plan.preparations:
            return plan
        only_links = all(isinstance(x, LinkEdit | AddUnversionedLink | PrependPathEntry) for x in edits)
        if not (stale := tuple(dict.fromkeys(self._outputs(not only_links)))):
            return plan
        summary = f"{plan.summary}; delete the affected build outputs so that they are rebuilt"
        return replace(plan, summary=summary, commands=(*plan.commands, ("rm", "-f", *stale)))

    def _as_variables(self, edits: Sequence[Edit]) -> list[Edit]:
        """Use LD_LIBRARY_PATH where no other variable works. An -rpath makes ld ignore LD_RUN_PATH."""
        changed = (
            PrependPathEntry("LD_LIBRARY_PATH", each.directory)
            if isinstance(each, AddRpathLink) or (isinstance(each, AddRunpath) and self._has_own_runpath)
            else each
            for each in edits
        )
        return list(dict.fromkeys(changed))
