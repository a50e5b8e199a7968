"""The settings for nvcc that torch.utils.cpp_extension would use, read from the installed release."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from ..architectures import GpuArch, as_torch_list, covering, from_torch_list
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..machine.compiler_arguments import named_include_directories
from ..machine.gpus import installed_gpus
from ..machine.machine import Machine
from ..machine.nvcc_config import ExtensionHeaders, NvccConfig, TorchBuild
from ..machine.torch_trial import PYTHON_HEADER
from .extension_sources import ExtensionProject
from .nvcc_from_env import words
from .reference_build import default_compiler

VARIABLE = "TORCH_CUDA_ARCH_LIST"
_TYPICAL_HEADERS = ExtensionHeaders((PYTHON_HEADER, "ATen/cuda/CUDAContext.h", "c10/cuda/CUDAGuard.h"))
_SKIPS_ITS_COMPILER_CHECK = ("ON", "1", "YES", "TRUE", "Y")


class CppExtension:
    """The rules of the torch in `directory`, for a project. `python_include` is the directory of Python.h."""

    def __init__(
        self, directory: str, version: str, cuda: str, project: ExtensionProject, python_include: str = ""
    ) -> None:
        self._directory, self._version, self._cuda, self._project = directory, version, cuda, project
        self._python_include, machine = python_include, project.machine
        self._own_dirs = f"{directory}/include", f"{directory}/include/torch/csrc/api/include"
        code = machine.fs.read_text(f"{directory}/utils/cpp_extension.py")
        self._names = re.findall(r"['\"](\S+)['\"], ['\"](\S+)['\"]", _between(code, "named_arches = ", "])"))
        self._known = tuple(re.findall(r"\d+\.\d[af]?", _between(code, "supported_arches = ", "]")))
        self._takes_native = bool(re.search(r"_arch_list == ['\"]native", code))
        limits = re.findall(r"'([\d.]+)': .*\((\d+), 0\)\)", _between(code, "\nCUDA_GCC_VERSIONS", "}"))
        self._gcc_limits = tuple((release, int(limit)) for release, limit in limits)
        self._standard = project.standard or next(iter(re.findall(r"'(-std=c\+\+\d+)'", code)), "-std=c++17")
        self._flags = tuple(re.findall(r"'(-\S+)'", _between(code, "\nCOMMON_NVCC_FLAGS = ", "]")))

    def config(self, machine: Machine, *, compiles: bool, is_asked_for: bool) -> NvccConfig:
        """Return what a build would use. Unless it `is_asked_for`, missing settings are not a problem."""
        home, listed = cuda_home(machine), machine.env.get(VARIABLE, "")
        architectures: list[tuple[GpuArch, str]] = []
        refused: list[str] = []
        asks_the_gpu = False
        if self._is_left_to_setup(machine):
            pass
        elif listed and not (listed == "native" and self._takes_native):
            entries = self._expanded(listed)
            refused = [x for x in entries if self._known and x.removesuffix("+PTX") not in self._known]
            architectures = [(arch, VARIABLE) for arch in from_torch_list(_in_torch_format(entries))]
        elif is_asked_for:
            asks_the_gpu = True
            # For a GPU that it does not know, torch takes the newest that it does.
            gpus = (x for x in installed_gpus(machine) or () if as_torch_list([GpuArch(x)]) in self._known)
            architectures = [(arch, "this machine's GPU") for arch in covering(gpus)]
        is_unchecked = machine.env.get("TORCH_DONT_CHECK_COMPILER_ABI") in _SKIPS_ITS_COMPILER_CHECK
        without_a_gpu = "warned" if self._project.may_compute_architectures else "refused"
        limits = () if is_unchecked else self._gcc_limits
        torch = TorchBuild(
            self._directory, self._version, self._cuda, self._known, tuple(dict.fromkeys(refused)), limits
        )
        return NvccConfig(
            nvcc=nvcc if machine.fs.exists(nvcc := f"{home}/bin/nvcc") else None,
            host_compiler=machine.env.get("CC") or None,
            flags=(*self._flags, self._standard),
            architectures=tuple(architectures),
            native=without_a_gpu if asks_the_gpu and not architectures else None,
            compiles=compiles,
            torch=self._with_trial(machine, home, torch, compiles) if is_asked_for else torch,
        )

    def skipped(self, machine: Machine) -> Iterator[Item]:
        """Yield the reason why the architectures cannot be checked, if there is one."""
        if self._is_left_to_setup(machine):
            reason = "setup.py chooses the architectures itself"
            yield Item("compile", "build", "the architectures", reason, Weight.MINOR, "arch-unsupported")
        elif not self._known:
            reason = "torch's list of supported architectures was not found"
            yield Item("compile", "build", "", reason, Weight.MINOR, "arch-unsupported")

    def _is_left_to_setup(self, machine: Machine) -> bool:
        """Return whether the project passes its own flags, which torch leaves alone, or may set the list."""
        may_set_the_list = VARIABLE in self._project.setup_code and not machine.env.get(VARIABLE)
        return may_set_the_list or self._project.names_architectures

    def _expanded(self, listed: str) -> list[str]:
        listed = listed.replace(" ", ";")
        for name, meaning in self._names:
            listed = listed.replace(name, meaning)
        return listed.split(";")

    def _with_trial(self, machine: Machine, home: str, torch: TorchBuild, compiles: bool) -> TorchBuild:
        """Return the settings with the commands and the headers to try, if there is a C++ compiler."""
        try:
            compiler = default_compiler(machine)
        except CannotCheck:
            return torch
        prefix = os.path.normpath(f"{self._directory}/../../../..")  # conda's Python adds its own directories
        has_only_lib = not machine.fs.exists(f"{home}/lib64") and machine.fs.exists(f"{home}/lib")
        libraries = f"{self._directory}/lib", f"{home}/{'lib' if has_only_lib else 'lib64'}", f"{prefix}/lib"
        flags = [x for name in ("CFLAGS", "CXXFLAGS", "CPPFLAGS") for x in words(machine.env.get(name, ""))]
        includes = [
            *self._own_dirs,
            f"{home}/include",
            machine.env.get("CUDA_INC_PATH"),
            self._python_include,
        ]
        includes += [*(x for x, _ in named_include_directories(flags, machine.cwd)), f"{prefix}/include"]
        certain, possible = self._headers if compiles else (ExtensionHeaders(), ExtensionHeaders())
        return replace(
            torch,
            compiler=compiler,
            link_options=(*words(machine.env.get("LDFLAGS", "")), *(f"-L{each}" for each in libraries)),
            standard=self._standard,
            is_own_standard=bool(self._project.standard),
            knows_python=bool(self._python_include),
            include_dirs=tuple(each for each in includes if each and each != "/usr/include"),
            certain_headers=certain,
            possible_headers=possible,
            has_sources=compiles and bool(self._project.sources),
        )

    @cached_property
    def _headers(self) -> tuple[ExtensionHeaders, ExtensionHeaders]:
        if self._project.sources:
            return self._project.headers(self._own_dirs)
        return ExtensionHeaders(), _TYPICAL_HEADERS


def _between(code: str, start: str, end: str) -> str:
    return code.partition(start)[2].partition(end)[0]


def cuda_home(machine: Machine) -> str:
    """Return the toolkit that torch uses, whether or not it exists."""
    on_path = machine.which("nvcc")
    default = os.path.dirname(os.path.dirname(on_path)) if on_path else "/usr/local/cuda"
    return machine.absolute(machine.env.get("CUDA_HOME") or machine.env.get("CUDA_PATH") or default)


def _in_torch_format(entries: list[str]) -> str:
    """Convert CMake's and nvcc's spellings of architectures, such as 86 and sm_86, to torch's."""
    text = ";".join(entries).replace("+ptx", "+PTX")
    return re.sub(r"(?<![\d.])(\d{1,2})(\d)(?![\d.])", r"\1.\2", text)
