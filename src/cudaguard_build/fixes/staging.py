"""Creates the linked toolkit or the symlinks of a fix in a temporary directory, so that it can be tried."""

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
    AddLinkDir,
    AddRpathLink,
    AddRunpath,
    AddUnversionedLink,
    Edit,
    InstallToolkit,
    LinkToolkit,
    PrependPathEntry,
    UseCompiler,
)
from ..errors import CannotCheck, InputError
from ..local_files import temporary_dir
from ..machine.machine import Machine
from ..machine.toolkits import toolkit_at
from ..machine.versions import dotted
from .apply import guard_command, summary
from .link_toolkit import link_toolkit
from .plan import Command

# ld.so, CMake or make would split or expand a directory with one of these, so the fix uses a link to it.
_SYNTAX = re.compile(r"[:;$]")


class Lasting(NamedTuple):
    """Edits that refer to permanent directories, with the commands that create those."""

    edits: list[Edit]
    preparations: tuple[Command, ...]
    summary: str


class Staging:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._directories = ExitStack()
        self._toolkit = cache(self._make_toolkit)
        self._nvcc_by_trial_root: dict[str, str] = {}
        self._alias = cache(self._make_alias)
        self._unversioned = cache(self._make_unversioned)
        self.close = self._directories.close

    def for_trial(self, edits: Sequence[Edit]) -> list[Edit]:
        """Return the edits with the files that they need created in temporary directories."""
        return [_relocated(edit, self._toolkit, self._alias, self._unversioned) for edit in edits]

    def for_real(self, edits: Sequence[Edit]) -> Lasting:
        data = self._machine.data_dir()
        steps: dict[str, list[Command]] = {}  # by what they do

        for install in (each for each in edits if isinstance(each, InstallToolkit)):
            step = f"download CUDA {dotted(install.release)} (about 2 GB; needs no root)"
            steps[step] = [guard_command(*install.arguments)]

        def toolkit(nvcc: str) -> str:
            root = f"{data}/cuda-{dotted(toolkit_at(self._machine, self._toolkit(nvcc)).version)}"
            if os.path.realpath(nvcc).startswith(root):
                raise CannotCheck("link-toolkit cannot use its own output as the source")
            step = f"create a CUDA toolkit in {root}, made mostly of symlinks to the installed CUDA files"
            steps[step] = [guard_command("link-toolkit", root, "--nvcc", nvcc)]
            return root

        def link_path(target: str) -> str:
            return f"{data}/links/{zlib.crc32(os.fsencode(target)):08x}"

        def alias(directory: str) -> str:
            steps[f"create a symlink to {directory} whose path has no special characters"] = [
                ("mkdir", "-p", f"{data}/links"),
                ("ln", "-sfn", directory, link_path(directory)),
            ]
            return link_path(directory)

        def unversioned(edit: AddUnversionedLink) -> str:
            steps[f"create a symlink named {edit.name} to {edit.path}"] = [
                ("mkdir", "-p", link_path(edit.path)),
                ("ln", "-sfn", edit.path, f"{link_path(edit.path)}/{edit.name}"),
            ]
            return link_path(edit.path)

        def out_of_trial(edit: Edit) -> Edit:
            """Return an edit that was proposed during a trial with its paths in the permanent toolkit."""
            for root, nvcc in list(self._nvcc_by_trial_root.items()):
                for name, value in ((each.name, getattr(edit, each.name)) for each in fields(edit)):
                    if isinstance(value, str) and f"{value}/".startswith(f"{root}/"):
                        moved: Any = toolkit(nvcc) + value.removeprefix(root)
                        edit = replace(edit, **{name: moved})
            return edit

        lasting = [_relocated(out_of_trial(edit), toolkit, alias, unversioned) for edit in edits]
        if steps and re.search(r"[^\w@%+=./-]", data):  # the trial did not test such a character
            raise CannotCheck(f"{data} has characters that cannot be used in a flag")
        preparations = tuple(dict.fromkeys(command for each in steps.values() for command in each))
        return Lasting(lasting, preparations, ", and ".join([*steps, summary(lasting)]))

    def _make_toolkit(self, nvcc: str) -> str:
        root = self._directories.enter_context(temporary_dir())
        try:
            link_toolkit(self._machine, root, nvcc, ())
        except InputError as error:
            raise CannotCheck(str(error)) from None
        self._nvcc_by_trial_root[root] = nvcc
        return root

    def _make_alias(self, directory: str) -> str:
        link = self._directories.enter_context(temporary_dir()) + "/link"
        os.symlink(directory, link)
        return link

    def _make_unversioned(self, edit: AddUnversionedLink) -> str:
        directory = self._directories.enter_context(temporary_dir())
        os.symlink(edit.path, f"{directory}/{edit.name}")
        return directory


def _relocated(
    edit: Edit,
    toolkit: Callable[[str], str],
    alias: Callable[[str], str],
    unversioned: Callable[[AddUnversionedLink], str],
) -> Edit:
    """Return the edit with the directory that is created for its nvcc, its unusable path or its library."""

    def plain(directory: str) -> str:
        return alias(directory) if _SYNTAX.search(directory) and os.path.isdir(directory) else directory

    match edit:
        case LinkToolkit():
            root = toolkit(edit.nvcc)
            return UseCompiler(f"{root}/bin/nvcc", root)
        case AddUnversionedLink():
            return AddLinkDir(edit.kind, unversioned(edit))
        case AddRunpath() | AddRpathLink() | AddLinkDir():
            return replace(edit, directory=plain(edit.directory))
        case AddLibrary():
            directory, name = os.path.split(edit.path)
            return replace(edit, path=os.path.join(plain(directory), name))
        case PrependPathEntry():
            return replace(edit, entry=plain(edit.entry))
    return edit
