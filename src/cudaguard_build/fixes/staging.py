"""Makes, in a temporary folder, the linked toolkit or the link that a fix would make, to try it."""

import os
import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import cache
from typing import Any, NamedTuple

from ..edits import (
    AddLibrary,
    AddLinkFolder,
    AddRpathLink,
    AddRunpath,
    AddUnversionedLink,
    Edit,
    LinkToolkit,
    PrependPathEntry,
    UseCompiler,
)
from ..errors import CannotCheck, InputError
from ..host import Host, temporary_folder
from ..system.toolkit import toolkit_at
from ..system.versions import dotted
from .apply import link_toolkit_command, summary
from .link_toolkit import link_toolkit
from .plan import Command

# ld.so, CMake or make would split or expand a folder with one of these, so the fix names a link to it.
_SYNTAX = re.compile(r"[:;$]")


class Lasting(NamedTuple):
    """Edits that name lasting folders, with the commands that make those."""

    edits: list[Edit]
    preparations: tuple[Command, ...]
    summary: str


class Staging:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._folders = ExitStack()
        self._toolkit = cache(self._make_toolkit)
        self._nvcc_by_trial_root: dict[str, str] = {}
        self._alias = cache(self._make_alias)
        self._unversioned = cache(self._make_unversioned)
        self.close = self._folders.close

    def for_trial(self, edits: Sequence[Edit]) -> list[Edit]:
        """Return the edits with what they need made in temporary folders."""
        return [_relocated(edit, self._toolkit, self._alias, self._unversioned) for edit in edits]

    def for_real(self, edits: Sequence[Edit]) -> Lasting:
        data = self._host.data_folder()
        steps: dict[str, list[Command]] = {}  # by what they do

        def toolkit(nvcc: str) -> str:
            root = f"{data}/cuda-{dotted(toolkit_at(self._toolkit(nvcc)).version)}"
            if os.path.realpath(nvcc).startswith(root):
                raise CannotCheck("link-toolkit cannot use its own output as the source")
            step = f"create a CUDA toolkit in {root}, made mostly of symlinks to the installed CUDA files"
            steps[step] = [link_toolkit_command(root, nvcc)]
            return root

        def alias(folder: str) -> str:
            link = f"{data}/links/{zlib.crc32(os.fsencode(folder)):08x}"
            steps[f"create a symlink to {folder} whose path has no special characters"] = [
                ("mkdir", "-p", f"{data}/links"),
                ("ln", "-sfn", folder, link),
            ]
            return link

        def unversioned(edit: AddUnversionedLink) -> str:
            directory = f"{data}/links/{zlib.crc32(os.fsencode(edit.path)):08x}"
            steps[f"create a symlink named {edit.name} to {edit.path}"] = [
                ("mkdir", "-p", directory),
                ("ln", "-sfn", edit.path, f"{directory}/{edit.name}"),
            ]
            return directory

        def out_of_trial(edit: Edit) -> Edit:
            """Return an edit that was proposed during a trial with its paths in the lasting toolkit."""
            for root, nvcc in list(self._nvcc_by_trial_root.items()):
                for name, value in ((each.name, getattr(edit, each.name)) for each in fields(edit)):
                    if isinstance(value, str) and f"{value}/".startswith(f"{root}/"):
                        moved: Any = toolkit(nvcc) + value.removeprefix(root)
                        edit = replace(edit, **{name: moved})
            return edit

        lasting = [_relocated(out_of_trial(edit), toolkit, alias, unversioned) for edit in edits]
        if steps and re.search(r"[^\w@%+=./-]", data):  # the trial had no such character to show its effect
            raise CannotCheck(f"{data} has characters that cannot be used in a flag")
        preparations = tuple(dict.fromkeys(command for each in steps.values() for command in each))
        return Lasting(lasting, preparations, ", and ".join([*steps, summary(lasting)]))

    def _make_toolkit(self, nvcc: str) -> str:
        root = self._folders.enter_context(temporary_folder())
        try:
            link_toolkit(self._host, root, nvcc, ())
        except InputError as error:
            raise CannotCheck(str(error)) from None
        self._nvcc_by_trial_root[root] = nvcc
        return root

    def _make_alias(self, folder: str) -> str:
        link = self._folders.enter_context(temporary_folder()) + "/link"
        os.symlink(folder, link)
        return link

    def _make_unversioned(self, edit: AddUnversionedLink) -> str:
        directory = self._folders.enter_context(temporary_folder())
        os.symlink(edit.path, f"{directory}/{edit.name}")
        return directory


def _relocated(
    edit: Edit,
    toolkit: Callable[[str], str],
    alias: Callable[[str], str],
    unversioned: Callable[[AddUnversionedLink], str],
) -> Edit:
    """Return the edit with the directory that is made for its nvcc, its odd name or its library."""

    def plain(folder: str) -> str:
        return alias(folder) if _SYNTAX.search(folder) and os.path.isdir(folder) else folder

    match edit:
        case LinkToolkit():
            root = toolkit(edit.nvcc)
            return UseCompiler(f"{root}/bin/nvcc", root)
        case AddUnversionedLink():
            return AddLinkFolder(edit.kind, unversioned(edit))
        case AddRunpath() | AddRpathLink() | AddLinkFolder():
            return replace(edit, folder=plain(edit.folder))
        case AddLibrary():
            folder, name = os.path.split(edit.path)
            return replace(edit, path=os.path.join(plain(folder), name))
        case PrependPathEntry():
            return replace(edit, entry=plain(edit.entry))
    return edit
