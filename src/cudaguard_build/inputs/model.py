"""What is to be checked, as one value: a build that has not run yet, or files that exist."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..cmake_files.origins import Origins
from ..coverage import Item
from ..edits import LinkKind
from ..formats.elf.binary import BadFile
from ..images.container import Container
from ..machine.container_engines import ContainerHost
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig
from ..machine.toolkit import Toolkit
from ..python_env.environment import Environment
from .code import Code
from .wheel import Wheel


@dataclass(frozen=True)
class Sources:
    """Sources that are compiled alike."""

    language: str
    directory: str = ""  # of the CMakeLists.txt that names them
    owner: str = ""  # the target; this and the flags are kept only for CUDA code
    flags: str = ""
    includes: tuple[str, ...] = ()
    system_includes: tuple[str, ...] = ()
    optional: bool = False  # not part of the default build


@dataclass(frozen=True)
class Install:
    directory: str
    old_rpath: str = ""
    new_rpath: str = ""


@dataclass(frozen=True)
class Target:
    """A file that a linker writes. Static libraries appear only through their users."""

    name: str
    kind: LinkKind
    path: str
    soname: str | None
    language: str
    compiler: tuple[str, ...]
    directory: str  # where the link runs
    flags: tuple[str, ...]
    libraries: tuple[str, ...]
    names: frozenset[str]  # what it links directly, as the project names it
    sources: tuple[Sources, ...] = ()
    implicit_dirs: tuple[str, ...] = ()  # which CMake keeps out of its RUNPATH
    optional: bool = False  # not part of the default build
    install: Install | None = None
    alike: tuple[str, ...] = ()  # other targets that this one stands for
    calls: frozenset[str] | None = None  # the libraries that its code needs, where it is built already
    versions: tuple[tuple[str, tuple[str, ...]], ...] = ()  # symbol versions that a trial has seen it need
    code: tuple[str, ...] = ()  # the names of the Code whose object files are on its link line
    device_link: tuple[str, ...] = ()  # nvcc's `-dlink` command, without the object files and `-o FILE`


@dataclass(frozen=True)
class DllTarget:
    """A program or DLL that a build on Windows will write, and that depends on CUDA."""

    name: str
    kind: LinkKind
    path: str
    needed: tuple[str, ...]  # CUDA's DLLs, and the project's DLLs that depend on CUDA
    linked_against: tuple[tuple[str, str], ...] = ()  # CUDA's DLLs, each with its toolkit's copy
    major: int | None = None  # of the nvcc that compiles some of its sources
    doubt: str | None = None  # why it may load anyway


TYPICAL_PROGRAM = "a typical CUDA program"  # the target that is checked when there is no real build


def headline_order(name: str) -> tuple[bool, bool]:
    """Return a key that sorts first the program that a user most likely builds the project for."""
    return not (name == TYPICAL_PROGRAM or name.endswith("server")), name.startswith("test")


@dataclass(frozen=True)
class Root:
    """An existing program or library, with the program that opens it where that is known."""

    path: str
    opened_by: str | None = None
    only_if_cuda: bool = False  # it is merely in a named directory, and shows no sign of CUDA
    neighbours: frozenset[str] = frozenset()  # the names of that directory's libraries without CUDA
    must_start: bool = False  # a program in a directory with CUDA files, whose failure counts in any case
    doubt: str | None = None  # why it may load all the same, if it fails here
    path_doubt: str | None = None  # why it may be loaded under another search path
    may_be_unused: bool = False  # the entry point may start another program instead
    is_plugin: bool = False  # of an unknown program
    is_optional: bool = False  # nothing shows that it is ever loaded


@dataclass(frozen=True)
class Directory:
    """A directory that was named, with the paths of the programs and libraries in it."""

    path: str
    binaries: tuple[str, ...]
    damaged: tuple[BadFile, ...] = ()  # its truncated or corrupt files, if it holds any CUDA file


@dataclass(frozen=True)
class Build:
    """A build that has not run yet. It is empty where none is checked."""

    targets: tuple[Target, ...] = ()  # each after those it links
    dll_targets: tuple[DllTarget, ...] = ()  # in place of those, where link commands are not known
    code: tuple[Code, ...] = ()  # where the compile commands are known
    other_commands: tuple[str, ...] = ()  # the text of its other steps, which may generate files
    may_get_files: bool = False  # one of those comes before the compiles, and may write anything
    compiler: Toolkit | None = None  # the toolkit of the nvcc that compiles the targets
    directory: str | None = None
    source_dir: str = ""
    origins: Origins | None = None  # of a CMake build
    knows_installs: bool = True  # otherwise each target's `install` is only what might happen
    bundled: tuple[tuple[str, str], ...] = ()  # CUDA libraries that are installed too: where, and which
    wheel: Wheel | None = None  # which the targets go into


@dataclass(frozen=True)
class NamedFiles:
    """The existing files, directories and wheels that the user has named."""

    roots: tuple[Root, ...] = ()
    below_roots: tuple[str, ...] = ()  # libraries with CUDA that are checked through a root that needs them
    directories: tuple[Directory, ...] = ()  # that the roots were found in
    wheels: tuple[Wheel, ...] = ()


@dataclass(frozen=True)
class CheckInput:
    """Everything that one check is about. simulate/inventory must account for each field."""

    machine: Machine
    build: Build = Build()
    named: NamedFiles = NamedFiles()
    python: Environment | None = None
    nvcc_config: NvccConfig | None = None
    toolkits: tuple[Toolkit, ...] = ()  # all that are known, the likeliest first
    doubt: str | None = None  # why the real build may differ from this one
    skipped: tuple[Item, ...] = ()  # what was found but could not be included
    is_whole_machine: bool = False
    container_host: ContainerHost | None = None
    container: Container | None = None  # if the machine is a started image

    @property
    def is_about_files(self) -> bool:
        """Whether programs or libraries were named, so that `python` only opens those."""
        return not self.container.is_whole if self.container else bool(self.named.roots)

    @property
    def covers_all_packages(self) -> bool:
        return bool(self.python) and not (self.is_about_files or self.named.wheels)

    def with_targets(self, targets: Iterable[Target]) -> "CheckInput":
        return replace(self, build=replace(self.build, targets=tuple(targets)))

    def with_code(self, code: Iterable[Code]) -> "CheckInput":
        return replace(self, build=replace(self.build, code=tuple(code)))


def places_files(command: str) -> bool:
    """Return whether one of a build's other steps copies, moves or links files."""
    return command.startswith(("cp ", "ln ", "mv ", "install "))
