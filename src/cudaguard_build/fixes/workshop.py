"""Makes, in a temporary folder, the linked toolkit that a fix would make, so that it can be tried."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..edits import Edit, LinkToolkit, UseCompiler
from ..errors import CannotCheck, InputError
from ..facts.toolkit import toolkit_at
from ..facts.versions import dotted
from ..host import Host, temporary_folder
from ..report import Fix


class Workshop:
    def __init__(self, host: Host, scratch: str | None = None) -> None:
        self._host = host
        self._scratch = scratch
        self._made: dict[LinkToolkit, str] = {}
        self._folders = ExitStack()
        self.close = self._folders.close

    def with_toolkits_made(self, edits: Sequence[Edit]) -> list[Edit]:
        return [self._make(edit) if isinstance(edit, LinkToolkit) else edit for edit in edits]

    def _make(self, edit: LinkToolkit) -> UseCompiler:
        if edit not in self._made:
            from .link_toolkit import link_toolkit  # few checks need it, or what it imports

            self._made[edit] = self._folders.enter_context(temporary_folder(self._scratch))
            try:
                link_toolkit(self._host, self._made[edit], edit.nvcc, ())
            except InputError as error:
                raise CannotCheck(str(error)) from None
        return UseCompiler(f"{self._made[edit]}/bin/nvcc", self._made[edit])

    def for_real(self, fix: Fix, edits: Sequence[Edit]) -> Fix:
        """The fix that was tried, with a lasting folder and the command that makes it."""
        edit = next((each for each in reversed(edits) if isinstance(each, LinkToolkit)), None)
        if not edit:
            return fix
        trial = self._made[edit]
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
