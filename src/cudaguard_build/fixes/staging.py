"""Makes, in a temporary folder, the linked toolkit or the link that a fix would make, to try it."""

import os
import re
import shlex
import sys
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..edits import (
    AddLibrary,
    AddLinkFolder,
    AddRpathLink,
    AddRunpath,
    Edit,
    LinkToolkit,
    PrependPathEntry,
    UseCompiler,
)
from ..errors import CannotCheck, InputError
from ..host import Host, temporary_folder
from ..report import Fix
from ..system.toolkit import toolkit_at
from ..system.versions import dotted

# ld.so, CMake or make would split or expand a folder with one of these, so the fix names a link to it.
_SYNTAX = re.compile(r"[:;$]")


class Staging:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._toolkits: dict[LinkToolkit, str] = {}
        self._aliases: dict[str, str] = {}
        self._folders = ExitStack()
        self.close = self._folders.close

    def prepared(self, edits: Sequence[Edit]) -> list[Edit]:
        """The edits to try, with what they need made."""
        return list(map(self._prepare, edits))

    def _prepare(self, edit: Edit) -> Edit:
        match edit:
            case LinkToolkit():
                root = self._toolkit(edit)
                return UseCompiler(f"{root}/bin/nvcc", root)
            case AddRunpath() | AddRpathLink() | AddLinkFolder():
                return replace(edit, folder=self._alias(edit.folder))
            case AddLibrary():
                folder, name = os.path.split(edit.path)
                return replace(edit, path=os.path.join(self._alias(folder), name))
            case PrependPathEntry():
                return replace(edit, entry=self._alias(edit.entry))
        return edit

    def _toolkit(self, edit: LinkToolkit) -> str:
        if edit not in self._toolkits:
            from .link_toolkit import link_toolkit  # few checks need it, or what it imports

            self._toolkits[edit] = self._folders.enter_context(temporary_folder())
            try:
                link_toolkit(self._host, self._toolkits[edit], edit.nvcc, ())
            except InputError as error:
                raise CannotCheck(str(error)) from None
        return self._toolkits[edit]

    def _alias(self, folder: str) -> str:
        if _SYNTAX.search(folder) and os.path.isdir(folder) and folder not in self._aliases:
            self._aliases[folder] = self._folders.enter_context(temporary_folder()) + "/link"
            os.symlink(folder, self._aliases[folder])
        return self._aliases.get(folder, folder)

    def for_real(self, fix: Fix, edits: Sequence[Edit]) -> Fix:
        """The fix that was tried, with lasting folders and the commands that make them."""
        data = self._host.data_folder()
        for folder, trial in self._aliases.items():
            if os.path.basename(os.path.dirname(trial)) in fix.shell:
                lasting = f"{data}/links/{zlib.crc32(os.fsencode(folder)):08x}"
                commands = [("mkdir", "-p", os.path.dirname(lasting)), ("ln", "-sfn", folder, lasting)]
                fix = _moved(fix, trial, lasting, commands, f"give {folder} a plain name")
        if edit := next((each for each in reversed(edits) if isinstance(each, LinkToolkit)), None):
            trial = self._toolkits[edit]
            lasting = f"{data}/cuda-{dotted(toolkit_at(trial).version)}"
            if os.path.realpath(edit.nvcc).startswith(lasting):
                raise CannotCheck("a linked toolkit cannot be made of itself")
            command = (sys.executable, "-m", "cudaguard_build", "link-toolkit", lasting, "--nvcc", edit.nvcc)
            fix = _moved(fix, trial, lasting, [command], f"link a toolkit in {lasting}")
        return fix


def _moved(fix: Fix, trial: str, lasting: str, commands: Sequence[tuple[str, ...]], summary: str) -> Fix:
    if "'" in trial or re.search(r"[^\w@%+=./-]", lasting):
        raise CannotCheck(f"{lasting} cannot be named in a flag")
    return replace(
        fix,
        summary=f"{summary}, and {fix.summary.replace(trial, lasting)}",
        shell="\n".join([*map(shlex.join, commands), fix.shell.replace(trial, lasting)]),
        env={name: value and value.replace(trial, lasting) for name, value in fix.env.items()},
        defines={name: value and value.replace(trial, lasting) for name, value in fix.defines.items()},
        commands=(*commands, *fix.commands),
    )
