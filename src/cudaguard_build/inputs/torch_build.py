"""The settings for nvcc that torch.utils.cpp_extension would use, read from the installed release."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from .. import catalog
from ..architectures import GpuArch, as_torch_list, covering, from_torch_list
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..machine.gpus import installed_gpus
from ..machine.machine import Machine
from ..machine.nvcc_config import TORCH_CONTEXT_HEADER, NvccConfig, TorchBuild
from .nvcc_from_env import words
from .reference_build import default_compiler

VARIABLE = "TORCH_CUDA_ARCH_LIST"
_OWN_FLAGS = re.compile(r"^[^#\n]*(-gencode|-arch[=\"' ]|--gpu-architecture|--generate-code)", re.MULTILINE)
_SKIPS_ITS_COMPILER_CHECK = ("ON", "1", "YES", "TRUE", "Y")


class CppExtension:
    """The rules of the torch in `directory`. `setup_code` is the project's setup.py, where that is known."""

    def __init__(
        self, machine: Machine, directory: str, version: str, cuda: str, setup_code: str = ""
    ) -> None:
        self._directory, self._version, self._cuda, self._setup_code = directory, version, cuda, setup_code
        self._machine = machine
        code = machine.fs.read_text(f"{directory}/utils/cpp_extension.py")
        self._names = re.findall(r"['\"](\S+)['\"], ['\"](\S+)['\"]", _between(code, "named_arches = ", "])"))
        self._known = tuple(re.findall(r"\d+\.\d[af]?", _between(code, "supported_arches = ", "]")))
        self._takes_native = bool(re.search(r"_arch_list == ['\"]native", code))
        limits = re.findall(r"'([\d.]+)': .*\((\d+), 0\)\)", _between(code, "\nCUDA_GCC_VERSIONS", "}"))
        self._gcc_limits = tuple((release, int(limit)) for release, limit in limits)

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
        return NvccConfig(
            nvcc=nvcc if machine.fs.exists(nvcc := f"{home}/bin/nvcc") else None,
            host_compiler=machine.env.get("CC") or None,
            architectures=tuple(architectures),
            native="refused" if asks_the_gpu and not architectures else None,
            compiles=compiles,
            torch=TorchBuild(
                self._version,
                self._cuda,
                self._known,
                tuple(dict.fromkeys(refused)),
                gcc_limits=() if is_unchecked else self._gcc_limits,
                link=self._link(machine, home) if is_asked_for else (),
                libraries=self._included_libraries(),
            ),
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
        may_set_the_list = VARIABLE in self._setup_code and not machine.env.get(VARIABLE)
        return may_set_the_list or bool(_OWN_FLAGS.search(self._setup_code))

    def _included_libraries(self) -> tuple[str, ...]:
        start = f"{self._directory}/include/{TORCH_CONTEXT_HEADER}"
        code = self._machine.fs.read_text(f"{start}.h") + self._machine.fs.read_text(f"{start}Light.h")
        return tuple(name for name, header in catalog.HEADERS.items() if f"#include <{header}>" in code)

    def _expanded(self, listed: str) -> list[str]:
        listed = listed.replace(" ", ";")
        for name, meaning in self._names:
            listed = listed.replace(name, meaning)
        return listed.split(";")

    def _link(self, machine: Machine, home: str) -> tuple[str, ...]:
        has_only_lib = not machine.fs.exists(f"{home}/lib64") and machine.fs.exists(f"{home}/lib")
        directories = [f"{self._directory}/lib", f"{home}/lib" if has_only_lib else f"{home}/lib64"]
        directories.append(os.path.normpath(f"{self._directory}/../../.."))  # conda's Python adds its own lib
        with suppress(CannotCheck):
            compiler = default_compiler(machine)
            return *compiler, *words(machine.env.get("LDFLAGS", "")), *(f"-L{each}" for each in directories)
        return ()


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
