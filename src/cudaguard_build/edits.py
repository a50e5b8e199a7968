"""The changes that a fix is made of. Checks propose them; `fixes` tries and formats them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from .architectures import GpuArch
from .errors import CannotCheck

LinkKind = Literal["program", "shared", "module"]
FLAG_VARIABLES: dict[LinkKind, str] = {
    "shared": "CMAKE_SHARED_LINKER_FLAGS",
    "module": "CMAKE_MODULE_LINKER_FLAGS",
    "program": "CMAKE_EXE_LINKER_FLAGS",
}


@dataclass(frozen=True)
class AddRunpath:
    kind: LinkKind
    directory: str


@dataclass(frozen=True)
class UseRpathTag:
    """Record DT_RPATH, which outranks LD_LIBRARY_PATH and is inherited, in place of DT_RUNPATH."""

    kind: LinkKind


@dataclass(frozen=True)
class AddRpathLink:
    """A directory where GNU ld looks for what shared libraries need. The output does not record it."""

    kind: LinkKind
    directory: str


@dataclass(frozen=True)
class AddLinkDir:
    kind: LinkKind
    directory: str


@dataclass(frozen=True)
class AddLibrary:
    """Add a file to the link line. Unless `keep`, the output records it only if its own code uses it."""

    kind: LinkKind
    path: str
    keep: bool
    is_last: bool = False  # it has to follow the objects and archives that need it


@dataclass(frozen=True)
class AddUnversionedLink:
    """Give a library such as libnccl.so.2 the name that -l looks for, in a directory of the guard's."""

    kind: LinkKind
    path: str
    name: str


@dataclass(frozen=True)
class DropPathEntry:
    variable: str
    entry: str
    loses: tuple[str, ...] = ()  # the other files that the entry supplies


@dataclass(frozen=True)
class PrependPathEntry:
    variable: str
    entry: str
    loses: tuple[str, ...] = ()  # the other files of later entries that it hides


@dataclass(frozen=True)
class UseToolkit:
    """Take headers and libraries from this root. With `pin`, give each library by its full path."""

    root: str
    pin: bool = False


@dataclass(frozen=True)
class SetVariable:
    variable: str
    value: str | None  # None unsets it


@dataclass(frozen=True)
class MakeLink:
    path: str
    target: str


@dataclass(frozen=True)
class RemoveCacheFile:
    """Delete a file that its tool will make again."""

    path: str


@dataclass(frozen=True)
class ChangePackage:
    """Install `version` of a package, with intact `libraries`. With None, remove the package and those.

    `how` installs it with its dependencies, `alone`, `again` over damaged files, from source, or with conda.
    `upgrade` is for a package whose installed version is not known.
    """

    name: str
    version: str | None  # one release, a series such as 12.*, or * for any
    libraries: tuple[str, ...] = ()
    how: Literal["install", "alone", "again", "upgrade", "rebuild", "conda"] = "install"
    extras: tuple[str, ...] = ()
    specifier: str = ""  # if it is not ==version
    index: str = ""  # if it is not PyPI

    @property
    def requirement(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return self.name + extras + (self.specifier or f"=={self.version}").removesuffix("==*")


def merged(changes: Iterable[ChangePackage]) -> list[ChangePackage]:
    """Return the changes, with each request for an extra merged into any other install of its package."""
    result: dict[tuple[str, bool], ChangePackage] = {}
    for change in sorted(changes, key=lambda each: bool(each.extras)):
        first = result.setdefault((change.name, bool(change.version)), change)
        if first is not change and change.extras:
            joined = replace(first, extras=change.extras, libraries=(*first.libraries, *change.libraries))
            result[change.name, True] = joined
    return list(result.values())


@dataclass(frozen=True)
class InstallToolkit:
    """Download a toolkit into `root`. Until that has happened, nothing that it builds can be checked."""

    root: str
    release: tuple[int, ...]  # if empty, the command chooses it
    components: tuple[str, ...] = ()  # beyond the standard ones

    @property
    def arguments(self) -> tuple[str, ...]:
        more = ("--with", ",".join(self.components)) if self.components else ()
        release = ("--cuda", ".".join(map(str, self.release))) if self.release else ()
        return "install-toolkit", self.root, *release, *more


@dataclass(frozen=True)
class DisableIsolation:
    """Build a Python package against the installed packages, with --no-build-isolation."""


@dataclass(frozen=True)
class UseCompiler:
    nvcc: str
    root: str


@dataclass(frozen=True)
class LinkToolkit:
    """Make a linked toolkit around this nvcc, and use it."""

    nvcc: str


@dataclass(frozen=True)
class UseHostCompiler:
    path: str


@dataclass(frozen=True)
class AddCudaFlag:
    flag: str


@dataclass(frozen=True)
class SetArchitectures:
    architectures: tuple[GpuArch, ...]


@dataclass(frozen=True)
class NameLibrary:
    """Set the CMake variable of a find_library() call that found nothing."""

    variable: str
    path: str
    also: tuple[tuple[str, str], ...] = ()  # other cache entries to set, such as the header directory
    title: str = ""  # its display name, if that is not the file name


@dataclass(frozen=True)
class SetOption:
    """Set a CMake cache entry. Only a rehearsal shows its effect on the project."""

    variable: str
    value: str


COMPILE_AS_PIC = SetOption("CMAKE_POSITION_INDEPENDENT_CODE", "ON")  # whose effect can be predicted


@dataclass(frozen=True)
class RemoveFlag:
    """Take a flag out of a CMake cache entry."""

    variable: str
    flag: str


@dataclass(frozen=True)
class AppendToPath:
    """Put a directory last on PATH on Windows, where it hides nothing, for this shell and the user."""

    directory: str


@dataclass(frozen=True)
class CopyFiles:
    """Copy DLLs into a directory that has no files with their names."""

    directory: str
    sources: tuple[str, ...]


@dataclass(frozen=True)
class SetAside:
    """Rename a file, so that the loader no longer finds it."""

    path: str


@dataclass(frozen=True)
class RemoveFromImage:
    path: str


@dataclass(frozen=True)
class MakeExecutable:
    path: str


@dataclass(frozen=True)
class InstallSystemPackage:
    """Add the distribution's or NVIDIA's package to an image."""

    name: str
    brings: str  # the name of a library, or the path of another file


@dataclass(frozen=True)
class UseCudaToolset:
    """Have Visual Studio take its CUDA toolset, and so nvcc, from this toolkit."""

    root: str


@dataclass(frozen=True)
class UseMsvc:
    instance: str  # the directory of a Visual Studio
    toolset: str


SetupEdit = UseCompiler | UseHostCompiler | AddCudaFlag | SetArchitectures | NameLibrary
CacheEdit = SetOption | RemoveFlag
LinkEdit = AddRunpath | UseRpathTag | AddRpathLink | AddLinkDir | AddLibrary
PathEdit = DropPathEntry | PrependPathEntry
ShellEdit = PathEdit | SetVariable
FileEdit = MakeLink | RemoveCacheFile | ChangePackage | InstallToolkit | CopyFiles | SetAside
Edit = (
    LinkEdit
    | ShellEdit
    | FileEdit
    | SetupEdit
    | CacheEdit
    | UseToolkit
    | LinkToolkit
    | AddUnversionedLink
    | AppendToPath
    | UseCudaToolset
    | UseMsvc
    | DisableIsolation
    | RemoveFromImage
    | MakeExecutable
    | InstallSystemPackage
)
Remedy = tuple[Edit, ...]


def changed_variables(env: Mapping[str, str], edits: Iterable[Edit], separator: str) -> dict[str, str | None]:
    """Return the complete new value of each variable. In a search path, only the named entries move."""
    values: dict[str, str | None] = {}
    special, reader = ("[;%]", "Windows") if separator == ";" else ("[:;$\n]", "the loader")
    for edit in edits:
        if isinstance(edit, SetVariable):
            values[edit.variable] = edit.value
        elif isinstance(edit, PathEdit | AppendToPath):
            name = "PATH" if isinstance(edit, AppendToPath) else edit.variable
            entry = edit.directory if isinstance(edit, AppendToPath) else edit.entry
            value, is_dropped = values.get(name, env.get(name)) or "", isinstance(edit, DropPathEntry)
            if not is_dropped and re.search(special, entry):
                raise CannotCheck(f"{reader} would split or expand the path")
            is_part = is_dropped and entry not in value.split(separator)
            delimiter = "[: ]" if name == "LD_PRELOAD" else "[:;]" if is_part else separator
            entries = re.split(delimiter, value) if value else []
            if is_dropped:
                entries = [each for each in entries if each != entry]
            elif isinstance(edit, AppendToPath):
                entries.append(entry)
            elif entries[:1] != [entry]:
                entries.insert(0, entry)
            values[name] = separator.join(entries) or None
    return values
