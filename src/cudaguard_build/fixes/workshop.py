"""Makes, in a temporary folder, the linked toolkit that a fix would make, so that it can be tried."""

import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from ..edits import Edit, LinkToolkit, UseCompiler
from ..errors import CannotCheck, InputError
from ..facts.toolkit import toolkit_at
from ..facts.versions import dotted
from ..host import Host
from ..report import Fix
from .link_toolkit import link_toolkit


class Workshop:
    def __init__(self, host: Host, scratch: str | None = None) -> None:
        self._host = host
        self._scratch = scratch
        self._made: dict[LinkToolkit, tempfile.TemporaryDirectory[str]] = {}

    def close(self) -> None:
        for folder in self._made.values():
            folder.cleanup()

    def with_toolkits_made(self, edits: Sequence[Edit]) -> list[Edit]:
        return [self._make(edit) if isinstance(edit, LinkToolkit) else edit for edit in edits]

    def _make(self, edit: LinkToolkit) -> UseCompiler:
        if edit not in self._made:
            self._made[edit] = tempfile.TemporaryDirectory(dir=self._scratch)
            try:
                link_toolkit(self._host, self._made[edit].name, edit.nvcc, ())
            except InputError as error:
                raise CannotCheck(str(error)) from None
        return UseCompiler(f"{self._made[edit].name}/bin/nvcc", self._made[edit].name)

    def for_real(self, fix: Fix, edits: Sequence[Edit]) -> Fix:
        """The fix that was tried, with a lasting folder and the command that makes it."""
        edit = next((each for each in reversed(edits) if isinstance(each, LinkToolkit)), None)
        if not edit:
            return fix
        trial = self._made[edit].name
        lasting = f"{self._host.data_folder()}/cuda-{dotted(toolkit_at(trial).version)}"
        command = (sys.executable, "-m", "cudaguard_build", "link-toolkit", lasting, "--nvcc", edit.nvcc)
        if os.path.realpath(edit.nvcc).startswith(lasting) or any(each in lasting for each in " '\"$"):
            raise CannotCheck("the folder for a linked toolkit cannot be named in a flag")
        return replace(
            fix,
            summary=f"link a toolkit in {lasting}, and " + fix.summary.replace(trial, lasting),
            shell=f"{shlex.join(command)}\n{fix.shell.replace(trial, lasting)}",
            env={name: value and value.replace(trial, lasting) for name, value in fix.env.items()},
            defines={name: value and value.replace(trial, lasting) for name, value in fix.defines.items()},
            commands=(command, *fix.commands),
        )
