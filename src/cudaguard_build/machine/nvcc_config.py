"""How CUDA sources will be compiled, and what happens when a tiny one is."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from .. import catalog
from ..architectures import GpuArch, without_architectures
from ..errors import CannotCheck
from .compiler_variables import has_unusable_tmpdir
from .gpus import installed_gpus
from .machine import Machine, temporary_dir
from .toolkit import NotNvcc, Toolkit, ask_nvcc, toolkit_at

TORCH_CONTEXT_HEADER = "ATen/cuda/CUDAContext"  # most extensions take the CUDA stream from it
# The flags that decide whether nvcc's own headers compile. Others may need files that are not made yet.
SHAPES_AN_EMPTY_KERNEL = re.compile(r"--?allow-unsupported-compiler|--?std=c\+\+\d+|-[DU]_\w+(=\w+)?")
_LOST_ITS_TOOLKIT = re.compile(r"cicc: (command )?not found|cuda_runtime\.h(: No such|' file not found)")
_REFUSED_BY_CLANG = re.compile(
    r"unsupported CUDA gpu architecture|is supported by CUDA versions between|is not defined for option"
)


class Route(Enum):
    """A way to nvcc other than CMake's CUDA language."""

    FIND_CUDA = "FindCUDA"
    WRAPPER = "a wrapper"
    COMMAND = "a custom command"


@dataclass(frozen=True)
class TorchBuild:
    """What torch.utils.cpp_extension makes of this environment."""

    version: str
    cuda: str  # the release that torch was built for
    known: tuple[str, ...] = ()  # the architectures that it accepts, such as 8.6 and 9.0a
    refused: tuple[str, ...] = ()  # the words of TORCH_CUDA_ARCH_LIST that it does not
    gcc_limits: tuple[tuple[str, int], ...] = ()  # CUDA releases, each with the first g++ that it refuses
    link: tuple[str, ...] = ()  # the compiler and the options that decide where -lcudart is found
    libraries: tuple[str, ...] = ()  # whose headers TORCH_CONTEXT_HEADER includes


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
    """Something that the build asks for, and that its CMake does not know."""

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
class NvccConfig:
    nvcc: str | None  # None where the build finds none
    host_compiler: str | None = None
    flags: tuple[str, ...] = ()
    architectures: tuple[tuple[GpuArch, str], ...] = ()  # each with the target or variable that asks for it
    targets: tuple[str, ...] = ()  # that have CUDA sources, where a build is known
    optional: frozenset[str] = frozenset()  # those of the targets that the default build leaves out
    native: str | None = None  # "warned" or "refused": what CMake does with `native` and no GPU
    root: str | None = None  # where find_package(CUDAToolkit) is sent
    components: tuple[str, ...] = ()  # the libraries that have to be there
    compiles: bool = False  # worth a trial: a configure that is not failing has made its own
    links: bool = False  # CMake gives up unless nvcc itself can link a program
    uses_cccl: bool = False  # known to include CUB or Thrust
    required: bool = True  # otherwise the project may carry on without CUDA
    remembered: str | None = None  # the nvcc version that the build directory recorded
    vanished: tuple[str, ...] = ()  # files that the build directory remembers
    torch: TorchBuild | None = None
    is_clang: bool = False
    unfound: tuple[tuple[str, str], ...] = ()  # variables left NOTFOUND, each with one of `components`
    lookups: tuple[Lookup, ...] = ()
    untried_host_compilers: tuple[str, ...] = ()  # that some sources have in place of `host_compiler`
    routes: frozenset[Route] = frozenset()
    architecture_variables: tuple[str, ...] = ()  # the cache entries that seem to choose `architectures`
    has_default_architectures: bool = False  # the project has chosen them, and not the user
    launcher: tuple[str, ...] = ()  # of CMake's own test of the compiler
    cmake_limit: CMakeLimit | None = None
    # Only Windows has the rest.
    visual_studio: VisualStudioBuild | None = None
    has_failed: bool = False  # CMake's own trial of the compiler


@dataclass(frozen=True, eq=False)
class NvccProbe:
    """What nvcc does under one configuration.

    Each question is put to nvcc when a check first asks it.
    """

    nvcc_config: NvccConfig
    machine: Machine
    scratch: str | None = None

    @cached_property
    def toolkit(self) -> Toolkit | None:
        nvcc = self.nvcc_config.nvcc
        if not nvcc or self.nvcc_config.is_clang or not self.machine.which(nvcc):
            return None
        try:
            return ask_nvcc(self.machine, nvcc, self.nvcc_config.host_compiler)
        except NotNvcc:
            return None

    @property
    def libraries(self) -> Toolkit | None:
        root = self.nvcc_config.root
        is_other = root and not (
            self.toolkit and os.path.realpath(root) == os.path.realpath(self.toolkit.root)
        )
        return toolkit_at(root) if root and is_other and os.path.isdir(root) else self.toolkit

    @cached_property
    def compile_error(self) -> str:
        """What nvcc says of a source that only includes its headers; empty if that compiles."""
        return self._build("", [*self.nvcc_config.flags, "-cubin"]) if self.nvcc_config.compiles else ""

    @cached_property
    def link_error(self) -> str:
        """What nvcc says when it links that source into a program, as CMake's test of a compiler does."""
        config, main = self.nvcc_config, "int main() {}\n"
        if not (config.compiles and config.links) or self.compile_error:
            return ""
        error = self._build(main, config.flags)
        # CMake tries again without the user's flags, and the build's own links may never get them.
        return error if not (error and config.flags) or self._build(main, ()) else ""

    def _build(self, code: str, options: Sequence[str]) -> str:
        """Return nvcc's error for an empty kernel with some more code, or nothing."""
        if not self.toolkit:
            return ""
        # CMake passes the first to every compile, so a project's flags may rely on it. A refused
        # architecture would hide any other complaint.
        flags = ["-forward-unknown-to-host-compiler", *without_architectures(options)]
        chosen = ["-ccbin", self.nvcc_config.host_compiler] if self.nvcc_config.host_compiler else []
        with temporary_dir(self.scratch) as directory:
            with open(f"{directory}/trial.cu", "w") as source:
                source.write("#include <functional>\n__global__ void kernel() {}\n" + code)
            temporary = {} if has_unusable_tmpdir(self.machine) else {"TMPDIR": directory}
            machine = self.machine.changed({"LC_ALL": "C", **temporary})
            done = machine.run([self.toolkit.nvcc, *chosen, *flags, source.name, "-o", f"{directory}/out"])
        return (done.stderr + done.stdout).strip() or "nvcc failed" if done.status else ""

    @cached_property
    def supported(self) -> tuple[int, ...]:
        """The architectures that nvcc builds for; empty where it does not say."""
        with contextlib.suppress(CannotCheck):
            said = self.machine.run([self.toolkit.nvcc, "--list-gpu-arch"]).stdout if self.toolkit else ""
            return tuple(sorted(map(int, re.findall(r"^compute_(\d+)$", said, re.MULTILINE))))
        return ()

    def supports(self, arch: GpuArch) -> bool:
        """Return whether nvcc builds for an architecture.

        It lists no `a` and `f` forms, so those are tried.
        """
        if self.nvcc_config.is_clang:
            return not _REFUSED_BY_CLANG.search(self._ask_clang(arch))
        if not self.supported or not self.toolkit:
            return True
        if arch.number not in self.supported or not arch.suffix:
            return arch.number in self.supported
        said = self.machine.run(
            [self.toolkit.nvcc, f"-arch=sm_{arch.name}", "--dryrun", "-E", "-x", "cu", os.devnull]
        )
        return not re.search(r"Unsupported gpu architecture|is not defined for option", said.stderr)

    def _ask_clang(self, arch: GpuArch) -> str:
        """Return clang's complaint about an empty source. It runs the toolkit's ptxas too."""
        clang = self.machine.which(self.nvcc_config.nvcc or "")
        if not clang:
            return ""
        options = [flag for flag in self.nvcc_config.flags if flag.startswith("--cuda-path=")]
        options += ["-x", "cuda", f"--cuda-gpu-arch=sm_{arch.name}", "--cuda-device-only", "-nocudainc"]
        with temporary_dir(self.scratch) as directory:
            return self.machine.run([clang, *options, "-c", os.devnull, "-o", f"{directory}/out"]).stderr

    @cached_property
    def misses_cudart(self) -> bool:
        """Whether the link of a torch extension fails on -lcudart. It is tried, with no code."""
        torch = self.nvcc_config.torch
        if not (torch and torch.link and self.toolkit):
            return False
        with temporary_dir(self.scratch) as directory:
            command = [*torch.link, "-shared", "-lcudart", "-o", f"{directory}/out"]
            done = self.machine.changed({"LC_ALL": "C"}).run(command)
        return bool(done.status) and "cudart" in done.stderr

    @cached_property
    def gpus(self) -> tuple[int, ...] | None:
        return installed_gpus(self.machine)

    @cached_property
    def is_detached(self) -> bool:
        """Whether nvcc fails because it is a symlink or a copy, beside which it finds no nvcc.profile."""
        # A wrapper has no profile either, but its dry run leads to a toolkit.
        if not self.toolkit or has_a_profile(self.toolkit.nvcc) or self.toolkit.link_dirs:
            return False
        return bool(_LOST_ITS_TOOLKIT.search(self.compile_error))


def has_a_profile(nvcc: str) -> bool:
    """Return whether the file through which nvcc finds its toolkit lies beside that path."""
    return os.path.exists(f"{os.path.dirname(nvcc)}/nvcc.profile")
