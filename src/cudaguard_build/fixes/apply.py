"""Translates edits into linker flags, commands, a summary, and the input that they would produce."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..architectures import as_cmake_list
from ..checks.helpers.evidence import listed
from ..credentials import mask_credentials
from ..edits import (
    AddCudaFlag,
    AddLibrary,
    AddLinkDir,
    AddRpathLink,
    AddRunpath,
    AppendToPath,
    ChangePackage,
    CopyFiles,
    DisableIsolation,
    DropPathEntry,
    Edit,
    FileEdit,
    InstallSystemPackage,
    InstallToolkit,
    LinkEdit,
    LinkKind,
    MakeExecutable,
    MakeLink,
    NameLibrary,
    PrependPathEntry,
    RemoveCacheFile,
    RemoveFlag,
    RemoveFromImage,
    SetArchitectures,
    SetAside,
    SetOption,
    SetVariable,
    UseCompiler,
    UseCudaToolset,
    UseHostCompiler,
    UseMsvc,
    UseRpathTag,
    UseToolkit,
)
from ..errors import CannotCheck
from ..inputs.model import CheckInput, Target
from ..own_command import own_command


def linker_flags(
    edits: Sequence[Edit], kind: LinkKind | None = None, *, separate_words: bool = False
) -> list[str]:
    """Return the link arguments for one kind of target, or for all. `separate_words` avoids -Wl, for nvcc."""
    chosen = [edit for edit in edits if isinstance(edit, LinkEdit) and kind in (None, edit.kind)]
    flags: list[str] = []
    for words in dict.fromkeys(map(_linker_arguments, chosen)):
        if any(character in word for word in words for character in "$\n;"):
            raise CannotCheck("the path has a character that make, Ninja or CMake would interpret")
        if words[0].startswith("-L"):
            flags += words
        elif separate_words or any("," in word for word in words):
            flags += [part for word in words for part in ("-Xlinker", word)]
        else:
            flags.append(",".join(["-Wl", *words]))
    return flags


def _linker_arguments(edit: LinkEdit) -> tuple[str, ...]:
    match edit:
        case AddRunpath():
            return "-rpath", edit.directory
        case UseRpathTag():
            return ("--disable-new-dtags",)
        case AddRpathLink():
            return "-rpath-link", edit.directory
        case AddLinkDir():
            return (f"-L{edit.directory}",)
        case AddLibrary():
            return "--push-state", "--no-as-needed" if edit.keep else "--as-needed", edit.path, "--pop-state"


def with_flags(existing: str, flags: Sequence[str]) -> str:
    """Return the value of a flags variable with more flags appended."""
    return " ".join(filter(None, [existing.strip(), shlex.join(flags)]))


def guard_command(*arguments: str) -> tuple[str, ...]:
    """Return a command of cudaguard's. Raises CannotCheck if the user could not run it."""
    if not (guard := own_command()):
        raise CannotCheck("cudaguard is installed only in the temporary build environment")
    return *guard, *arguments


def commands(edits: Sequence[Edit]) -> tuple[tuple[str, ...], ...]:
    """Return the commands that change files. Those for packages come from `for_installer`."""
    found: list[tuple[str, ...]] = []
    for edit in edits:
        if isinstance(edit, MakeLink):
            found += [("mkdir", "-p", os.path.dirname(edit.path)), ("ln", "-sf", edit.target, edit.path)]
    if files := [edit.path for edit in edits if isinstance(edit, RemoveCacheFile)]:
        found.append(("rm", "-f", *files))
    return tuple(dict.fromkeys(found))


def must_go_last(check_input: CheckInput, edits: Sequence[Edit]) -> bool:
    """Return whether linker flags have to follow the project's own.

    The RUNPATH of a project that bundles CUDA libraries has to stay ahead of any directory of this machine.
    """
    has_last_library = any(isinstance(each, AddLibrary) and each.is_last for each in edits)
    return bool(check_input.build.bundled) or has_last_library


def apply(check_input: CheckInput, edits: Sequence[Edit], *, to_every_kind: bool = False) -> CheckInput:
    """Return the input after the edits, except for a change of toolkit, which each backend applies itself.

    Flags that go to every kind of target go last on a link line.
    """
    kinds = {target.kind for target in check_input.build.targets}
    flags = {kind: linker_flags(edits, None if to_every_kind else kind) for kind in kinds}

    def changed(target: Target) -> Target:
        if to_every_kind or must_go_last(check_input, edits):
            return replace(target, libraries=(*target.libraries, *flags[target.kind]))
        return replace(target, flags=(*target.flags, *flags[target.kind]))

    # A fix that reconfigures a build has no step that changes files, except for installing a toolkit.
    possible = [x for x in edits if isinstance(x, InstallToolkit) or not isinstance(x, FileEdit)]
    machine = check_input.machine.after(possible)
    after = replace(check_input, machine=machine)
    return after.with_targets(map(changed, check_input.build.targets))


def summary(edits: Sequence[Edit]) -> str:
    return "; ".join(dict.fromkeys([*_package_phrases(edits), *_phrases(edits)]))


def _package_phrases(edits: Sequence[Edit]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for edit in (each for each in edits if isinstance(each, ChangePackage)):
        verb = {"rebuild": "rebuild", "again": "reinstall"}.get(edit.how, "install")
        name = f"the [{edit.extras[0]}] extra of {edit.name}" if len(edit.extras) == 1 else edit.name
        names.setdefault(verb if edit.version else "uninstall", []).append(name)
    return (f"{verb} {listed(each)}" for verb, each in names.items())


def _phrases(edits: Sequence[Edit]) -> Iterator[str]:
    for edit in edits:
        match edit:
            case AddRunpath():
                yield f"embed {edit.directory} as a run-time library search path"
            case UseRpathTag():
                yield "give embedded search paths priority over LD_LIBRARY_PATH"
            case AddRpathLink() | AddLinkDir():
                yield f"add {edit.directory} to the linker's search path"
            case AddLibrary():
                yield f"add {edit.path} to the link command"
            case DropPathEntry():
                loss = f" (the entry also provides {listed(edit.loses)})" if edit.loses else ""
                yield f"remove {edit.entry or 'the empty entry'} from {edit.variable}{loss}"
            case PrependPathEntry() if "/nvidia/" in edit.entry and _prepends_several_wheels(edits):
                yield f"put the library directories of NVIDIA's wheels first on {edit.variable}"
            case PrependPathEntry():
                loss = f", which also overrides {listed(edit.loses)}" if edit.loses else ""
                yield f"put {edit.entry} first on {edit.variable}{loss}"
            case SetVariable():
                yield f"{'unset' if edit.value is None else 'set'} {edit.variable}"
            case MakeLink():
                yield f"create symlinks in {os.path.dirname(edit.path)}"
            case RemoveCacheFile():
                yield "delete the bad cache entries"
            case DisableIsolation():
                yield "build without isolation"
            case UseCompiler():
                yield f"use {edit.nvcc}"
            case UseHostCompiler():
                yield f"use {edit.path} as nvcc's host compiler"
            case AddCudaFlag():
                yield f"pass {edit.flag} to nvcc"
            case SetArchitectures():
                yield f"compile GPU code for {as_cmake_list(edit.architectures).replace(';', ', ')}"
            case NameLibrary():
                yield f"tell the project where {edit.title or os.path.basename(edit.path)} is"
            case AppendToPath():
                yield f"put {edit.directory} last on PATH"
            case CopyFiles():
                yield f"copy {listed(list(map(os.path.basename, edit.sources)))} into {edit.directory}"
            case SetAside():
                yield f"rename {edit.path}"
            case RemoveFromImage():
                yield f"remove the libcuda in {os.path.dirname(edit.path)}"
            case MakeExecutable():
                yield f"make {edit.path} executable"
            case InstallSystemPackage():
                yield f"install {edit.name}"
            case UseCudaToolset():
                yield f"make Visual Studio use the CUDA toolset in {edit.root}"
            case SetOption():
                yield f"set {edit.variable} to {edit.value}" if edit.value else f"clear {edit.variable}"
            case RemoveFlag():
                yield f"remove {mask_credentials(edit.flag)} from {edit.variable}"
            case UseMsvc():
                yield f"use MSVC {edit.toolset}"
            case UseToolkit():
                yield f"use the CUDA headers and libraries in {edit.root}"


def _prepends_several_wheels(edits: Sequence[Edit]) -> bool:
    """Return whether several wheels' directories go first, and hide nothing that the summary has to name."""
    wheels = [each for each in edits if isinstance(each, PrependPathEntry) and "/nvidia/" in each.entry]
    return len(wheels) > 1 and not any(each.loses for each in wheels)
