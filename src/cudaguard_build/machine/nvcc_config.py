"""How a build will compile its CUDA sources."""

import re
from dataclasses import dataclass
from enum import Enum

from .. import catalog
from ..architectures import GpuArch

# The flags that decide whether nvcc's own headers compile. Others may need files that do not exist yet.
SHAPES_AN_EMPTY_KERNEL = re.compile(r"--?allow-unsupported-compiler|--?std=c\+\+\d+|-[DU]_\w+(=\w+)?")


class Route(Enum):
    """A way of calling nvcc other than CMake's CUDA language."""

    FIND_CUDA = "FindCUDA"
    WRAPPER = "a wrapper"
    COMMAND = "a custom command"


@dataclass(frozen=True)
class ExtensionHeaders:
    """The headers from outside a torch extension that its sources include."""

    of_cxx: tuple[str, ...] = ()
    of_cuda: tuple[str, ...] = ()


@dataclass(frozen=True)
class TorchBuild:
    """The settings that torch.utils.cpp_extension derives from this environment."""

    directory: str
    version: str
    cuda: str  # the release that torch was built for
    known: tuple[str, ...] = ()  # the architectures that it accepts, such as 8.6 and 9.0a
    refused: tuple[str, ...] = ()  # the entries of TORCH_CUDA_ARCH_LIST that it rejects
    gcc_limits: tuple[tuple[str, int], ...] = ()  # CUDA releases, each with the first g++ that it refuses
    compiler: tuple[str, ...] = ()  # for C++ sources and the link; empty if neither is tried
    link_options: tuple[str, ...] = ()  # that decide where -lcudart is found
    knows_python: bool = False  # `include_dirs` has the directory in which Python.h belongs
    standard: str = ""  # the -std option
    is_own_standard: bool = False  # setup.py has chosen it
    include_dirs: tuple[str, ...] = ()
    certain_headers: ExtensionHeaders = ExtensionHeaders()  # which the build cannot do without
    possible_headers: ExtensionHeaders = ExtensionHeaders()  # those, and any others that it may include
    has_sources: bool = False  # otherwise those are the headers of a typical extension
    takes_any_major: bool = False  # nothing compares nvcc's release with `cuda`
    isolation: str = ""  # what an isolated build environment has in place of this torch


@dataclass(frozen=True)
class VisualStudioBuild:
    """What CMake's generator for Visual Studio has chosen."""

    instance: str  # its directory
    cuda: str = ""  # the release of the CUDA toolset; empty where it has found none
    cuda_dir: str = ""  # where -T cuda= names a directory
    is_chosen: bool = False  # the user has passed -T cuda=
    nvcc_in_use: str | None = None  # the one that the shell or the cache names, which it ignores


@dataclass(frozen=True)
class CMakeLimit:
    """Something that the build asks for, and that its version of CMake does not support."""

    version: str
    word: str  # an architecture such as `native`, the number of a C++ standard, or a CUDA:: target


@dataclass(frozen=True)
class Lookup:
    """A project's failed search for a library that lies outside the toolkit, such as NCCL."""

    stem: str
    libraries: tuple[tuple[str, str], ...]  # variables left NOTFOUND, each with the name that it is for
    headers: tuple[str, ...]  # variables left NOTFOUND that are for its include directory
    switches: tuple[tuple[str, str], ...] = ()  # options that make the project accept a shared library
    hints: tuple[str, ...] = ()  # the paths in the project's other variables for it

    @property
    def title(self) -> str:
        return catalog.SOUGHT_ADD_ONS.get(self.stem, f"lib{self.stem}.so")

    def has_variable(self, name: str) -> bool:
        return name in self.headers or name in dict(self.libraries)


@dataclass(frozen=True)
class CMakeState:
    """What a CMake configure and its cache add to nvcc's settings."""

    remembered: str | None = None  # the nvcc version that the build directory recorded
    vanished: tuple[str, ...] = ()  # missing files that the build directory still refers to
    unfound: tuple[tuple[str, str], ...] = ()  # variables left NOTFOUND, each with one of `components`
    lookups: tuple[Lookup, ...] = ()
    architecture_variables: tuple[str, ...] = ()  # the cache entries that seem to choose `architectures`
    has_default_architectures: bool = False  # the project has chosen them, and not the user
    launcher: tuple[str, ...] = ()  # of CMake's own test of the compiler
    links: bool = False  # that test fails unless nvcc itself can link a program
    has_failed: bool = False  # that test is known to have failed
    limit: CMakeLimit | None = None


@dataclass(frozen=True)
class NvccConfig:
    """How any build calls nvcc. The last three fields are for one build system each."""

    nvcc: str | None  # None where the build finds none
    is_clang: bool = False
    routes: frozenset[Route] = frozenset()
    host_compiler: str | None = None
    untried_host_compilers: tuple[str, ...] = ()  # used by some sources in place of `host_compiler`
    flags: tuple[str, ...] = ()
    architectures: tuple[tuple[GpuArch, str], ...] = ()  # each with the target or variable that asks for it
    native: str | None = None  # "warned" or "refused": what the build does with `native` and no GPU
    targets: tuple[str, ...] = ()  # those with CUDA sources, if the build is known
    optional: frozenset[str] = frozenset()  # the targets that the default build leaves out
    root: str | None = None  # where find_package(CUDAToolkit) is told to look
    components: tuple[str, ...] = ()  # the required libraries
    compiles: bool = False  # run a trial compile; a healthy configure has already run its own
    uses_cccl: bool = False  # known to include CUB or Thrust
    required: bool = True  # otherwise the project may carry on without CUDA
    cmake: CMakeState = CMakeState()
    torch: TorchBuild | None = None
    visual_studio: VisualStudioBuild | None = None
