"""What nvcc and its host compiler do under one configuration."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from ..architectures import GpuArch, without_architectures
from ..errors import CannotCheck
from ..local_files import temporary_dir
from .compiler_variables import has_unusable_tmpdir
from .gpus import installed_gpus
from .machine import Machine
from .nvcc_config import NvccConfig
from .toolkit import Toolkit
from .toolkits import NotNvcc, ask_nvcc, toolkit_at
from .torch_trial import Preprocessed, preprocess

_CORE_TORCH_HEADER = "c10/cuda/CUDAStream.h"  # the larger ones take up to a minute to compile
_LOST_ITS_TOOLKIT = re.compile(r"cicc: (command )?not found|cuda_runtime\.h(: No such|' file not found)")
NO_CL = "Cannot find compiler 'cl.exe' in PATH"
_REFUSED_BY_NVCC = re.compile(r"Unsupported gpu architecture|is not defined for option")
_REFUSED_BY_CLANG = re.compile(
    r"unsupported CUDA gpu architecture|is supported by CUDA versions between|is not defined for option"
)


@dataclass(frozen=True, eq=False)
class NvccProbe:
    """Runs nvcc under one configuration. Each property is computed when a check first needs it."""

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
        fs, root = self.machine.fs, self.nvcc_config.root
        if not root or (self.toolkit and fs.resolve(root) == fs.resolve(self.toolkit.root)):
            return self.toolkit
        return toolkit_at(self.machine, root) if fs.is_dir(root) else self.toolkit

    @cached_property
    def compile_error(self) -> str:
        """The error from compiling a source that only includes nvcc's headers; empty if it compiles."""
        return self._build("", [*self.nvcc_config.flags, "-cubin"]) if self.nvcc_config.compiles else ""

    @cached_property
    def link_error(self) -> str:
        """The error from linking that source into a program, as CMake's compiler test does."""
        config, main = self.nvcc_config, "int main() {}\n"
        if not (config.compiles and config.cmake.links) or self.compile_error:
            return ""
        error = self._build(main, config.flags)
        # CMake tries again without the user's flags, and the build's own links may never get them.
        return error if not (error and config.flags) or self._build(main, ()) else ""

    def _build(self, code: str, options: Sequence[str]) -> str:
        """Return nvcc's error for an empty kernel with some more code, or nothing."""
        if not self.toolkit:
            return ""
        # CMake passes the first to every compile, so a project's flags may rely on it. A refused
        # architecture would hide any other error.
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
        """The architectures that nvcc builds for; empty if it does not list them."""
        with contextlib.suppress(CannotCheck):
            listed = self.machine.run([self.toolkit.nvcc, "--list-gpu-arch"]).stdout if self.toolkit else ""
            return tuple(sorted(map(int, re.findall(r"^compute_(\d+)$", listed, re.MULTILINE))))
        return ()

    def supports(self, arch: GpuArch) -> bool:
        """Return whether nvcc builds for an architecture. The unlisted `a` and `f` forms are tried."""
        if self.nvcc_config.is_clang:
            return not _REFUSED_BY_CLANG.search(self._ask_clang(arch))
        if not self.supported or not self.toolkit:
            return True
        if arch.number not in self.supported or not arch.suffix:
            return arch.number in self.supported
        dry_run = [self.toolkit.nvcc, f"-arch=sm_{arch.name}", "--dryrun", "-E", "-x", "cu", os.devnull]
        return not _REFUSED_BY_NVCC.search(self.machine.run(dry_run).stderr)

    def _ask_clang(self, arch: GpuArch) -> str:
        """Return clang's error for an empty source. It runs the toolkit's ptxas too."""
        clang = self.machine.which(self.nvcc_config.nvcc or "")
        if not clang:
            return ""
        options = [flag for flag in self.nvcc_config.flags if flag.startswith("--cuda-path=")]
        options += ["-x", "cuda", f"--cuda-gpu-arch=sm_{arch.name}", "--cuda-device-only", "-nocudainc"]
        with temporary_dir(self.scratch) as directory:
            return self.machine.run([clang, *options, "-c", os.devnull, "-o", f"{directory}/out"]).stderr

    @cached_property
    def misses_cudart(self) -> bool:
        """Whether the link of a torch extension fails on -lcudart, as shown by an empty link."""
        torch = self.nvcc_config.torch
        if not (torch and torch.compiler and self.toolkit):
            return False
        with temporary_dir(self.scratch) as directory:
            command = [*torch.compiler, *torch.link_options, "-shared", "-lcudart", "-o", f"{directory}/out"]
            done = self.machine.changed({"LC_ALL": "C"}).run(command)
        return bool(done.status) and "cudart" in done.stderr

    @cached_property
    def torch_headers(self) -> tuple[Preprocessed, Preprocessed]:
        """The results for the headers that a torch extension is certain to need, and all that it may need."""
        torch, toolkit = self.nvcc_config.torch, self.toolkit
        if not (torch and torch.compiler and toolkit and self.nvcc_config.compiles):
            return Preprocessed([]), Preprocessed([])
        run = partial(preprocess, self.machine, torch, toolkit)
        possible = run(torch.possible_headers)
        return run(torch.certain_headers) if possible.missing else possible, possible

    @cached_property
    def torch_header_error(self) -> str:
        """The error from the extension's headers or torch's core CUDA header, if an empty kernel compiles."""
        config = self.nvcc_config
        if not (config.torch and config.torch.compiler and config.compiles) or self.compile_error:
            return ""
        if any(possible := self.torch_headers[1]):
            return possible.error  # a missing header is reported as such
        options = [*config.flags, *(f"-I{each}" for each in config.torch.include_dirs), "-cubin"]
        with contextlib.suppress(CannotCheck):  # a slow machine may need longer than a tool is given
            return self._build(f"#include <{_CORE_TORCH_HEADER}>\n", options)
        return ""

    @cached_property
    def misses_cl(self) -> bool:
        """Whether nvcc on Windows reports that it cannot find cl.exe."""
        named = self.nvcc_config.host_compiler
        if not self.toolkit or os.path.basename(named or "").lower() in ("cl", "cl.exe"):
            return False
        chosen = ["-ccbin", named] if named else []
        done = self.machine.run([self.toolkit.nvcc, *chosen, "--dryrun", "-E", "-x", "cu", os.devnull])
        return NO_CL in done.stdout + done.stderr

    @cached_property
    def gpus(self) -> tuple[int, ...] | None:
        return installed_gpus(self.machine)

    @cached_property
    def is_detached(self) -> bool:
        """Whether nvcc fails because it is a symlink or a copy, beside which it finds no nvcc.profile."""
        toolkit = self.toolkit
        # A wrapper has no profile either, but its dry run leads to a toolkit.
        if not toolkit or has_a_profile(self.machine, toolkit.nvcc) or toolkit.link_dirs:
            return False
        return self.machine.platform.models_builds and bool(_LOST_ITS_TOOLKIT.search(self.compile_error))


def has_a_profile(machine: Machine, nvcc: str) -> bool:
    """Return whether nvcc.profile, through which nvcc finds its toolkit, is next to it."""
    return machine.fs.exists(f"{os.path.dirname(nvcc)}/nvcc.profile")
