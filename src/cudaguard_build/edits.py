"""The changes that a fix is made of. Checks propose them; `fixes` tries and spells them."""

from dataclasses import dataclass
from typing import Literal

from .architectures import Code

LinkKind = Literal["program", "shared", "module"]


@dataclass(frozen=True)
class AddRunpath:
    kind: LinkKind
    folder: str


@dataclass(frozen=True)
class UseRpathTag:
    """Record DT_RPATH, which outranks LD_LIBRARY_PATH and is inherited, in place of DT_RUNPATH."""

    kind: LinkKind


@dataclass(frozen=True)
class AddRpathLink:
    """A folder where GNU ld looks for what shared libraries need. The output does not record it."""

    kind: LinkKind
    folder: str


@dataclass(frozen=True)
class AddLinkFolder:
    kind: LinkKind
    folder: str


@dataclass(frozen=True)
class AddLibrary:
    """Name a file on the link line. Unless `keep`, the output records it only if its own code uses it."""

    kind: LinkKind
    path: str
    keep: bool


@dataclass(frozen=True)
class DropPathEntry:
    variable: str
    entry: str


@dataclass(frozen=True)
class PrependPathEntry:
    variable: str
    entry: str


@dataclass(frozen=True)
class UseToolkit:
    """Take headers and libraries from this root. With `pin`, name each library file outright."""

    root: str
    pin: bool = False


@dataclass(frozen=True)
class SetVariable:
    variable: str
    value: str


@dataclass(frozen=True)
class MakeLink:
    path: str
    target: str


@dataclass(frozen=True)
class RemoveFolder:
    path: str


@dataclass(frozen=True)
class ChangePackage:
    """Run an installer. Afterwards `name` has `version`, or with None is gone, and `libraries` are sound."""

    name: str
    version: str | None
    command: tuple[str, ...]
    libraries: tuple[str, ...] = ()
    rebuilds: bool = False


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
    codes: tuple[Code, ...]


SetupEdit = UseCompiler | UseHostCompiler | AddCudaFlag | SetArchitectures
LinkEdit = AddRunpath | UseRpathTag | AddRpathLink | AddLinkFolder | AddLibrary
ShellEdit = DropPathEntry | PrependPathEntry | SetVariable
FileEdit = MakeLink | RemoveFolder | ChangePackage
Edit = LinkEdit | ShellEdit | FileEdit | SetupEdit | UseToolkit | LinkToolkit
Remedy = tuple[Edit, ...]
