"""Windows."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from ... import catalog
from ...filesystem import FileSystem
from ...formats.elf.binary import BadFile
from ...formats.pe import read as pe
from ...machine.machine import Machine, Platform, PythonLayout
from .system_dlls import system_dirs
from .toolkits import dll_dirs, nvcc_candidates, windows_toolkit_at
from .versions import dll_version

# Each import names its DLL, so two CUDA majors in a process do not mix. The rest concern ld, glibc and gcc.
_NOT_APPLICABLE = (
    "cxx-library driver-link-broken driver-mismatch glibc-clash mixed-majors runpath-temporary sysroot-mixed"
)
_NOT_SUPPORTED = (
    "build-isolated compile-failed jit-toolkit parts-mismatch shell-dependent triton-helper triton-ptxas"
)


class _Environment(Mapping[str, str]):
    """Variables whose names match in any letter case."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._values = {name.upper(): value for name, value in variables.items()}

    def __getitem__(self, name: str) -> str:
        return self._values[name.upper()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Windows(Platform):
    name = "Windows"
    binary_format = "PE"
    binary_title = "program or DLL"
    magic = b"MZ"
    library_ending = r"\.(?:dll|pyd)"
    path_separator = ";"
    driver_library = "nvcuda.dll"
    # The first releases of the same branches as on Linux.
    lowest_driver = MappingProxyType({11: "452.39", 12: "527.41", 13: "580"})
    has_kernel_module = models_builds = False
    skipped_checks = MappingProxyType(
        {
            **dict.fromkeys(_NOT_APPLICABLE.split(), "not applicable on Windows"),
            **dict.fromkeys(_NOT_SUPPORTED.split(), "not supported on Windows"),
        }
    )
    partial_checks = MappingProxyType(
        {"toolkit-incomplete": "only Visual Studio's CUDA toolset is checked on Windows"}
    )
    site_pattern = "Lib/site-packages"
    python_values = MappingProxyType(
        {"sys.platform": "win32", "os.name": "nt", "platform.system()": "Windows"}
    )
    opens_a_library = (
        catalog.OPENS_A_LIBRARY + rb"|WinDLL\(|LoadLibraryEx|add_dll_directory|(Add|Set)DllDirectory"
    )

    read_binary = staticmethod(pe.read_binary)
    library_version = staticmethod(dll_version)
    toolkit_at = staticmethod(windows_toolkit_at)
    nvcc_candidates = staticmethod(nvcc_candidates)
    runtime_dirs = staticmethod(dll_dirs)

    def environment(self, variables: Mapping[str, str]) -> Mapping[str, str]:
        return _Environment(variables)

    def absolute(self, cwd: str, path: str) -> str:
        return os.path.normpath(os.path.join(cwd, path))  # Windows resolves `..` by the text alone

    def program_names(self, program: str, env: Mapping[str, str]) -> list[str]:
        endings = tuple(filter(None, env.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")))
        return [program] * program.lower().endswith(endings) + [program + each for each in endings]

    def was_loadable(self, machine: Machine, file: BadFile, name: str) -> bool:
        return name.lower().endswith((".dll", ".exe", ".pyd"))

    def library_name(self, stem: str, major: int) -> str:
        return catalog.dll_name(stem, major) or f"{stem}64_{major}.dll"

    def wheel_dir(self, name: str, major: int) -> str | None:
        return catalog.dll_dir_of_wheel(name, major)

    def driver_dirs(self, machine: Machine) -> Sequence[str]:
        return system_dirs(machine)[:1]

    def gpu_signs(self, machine: Machine) -> Sequence[str]:
        return [f"{system_dirs(machine)[0]}/{self.driver_library}"]

    def python_of(self, fs: FileSystem, prefix: str) -> str:
        is_venv = fs.exists(f"{prefix}/pyvenv.cfg")
        return os.path.normpath(f"{prefix}/Scripts/python.exe" if is_venv else f"{prefix}/python.exe")

    def python_layout(self, machine: Machine, site: str) -> PythonLayout | None:
        fs, prefix = machine.fs, os.path.dirname(os.path.dirname(os.path.normpath(site)))
        home = re.search(r"^home *= *(.*\S)", fs.read_text(f"{prefix}/pyvenv.cfg"), re.MULTILINE)
        base = home[1] if home else prefix
        minor = re.search(r"\bpython3(\d+)\.dll", " ".join(fs.names(base)))
        if not (minor and fs.exists(python := self.python_of(fs, prefix))):
            return None
        suffix = f".cp3{minor[1]}-win_{'arm64' if machine.arch == 'aarch64' else 'amd64'}.pyd"
        in_base = "python.exe", "include", "Lib/site-packages"
        program, include, base_site = (os.path.normpath(f"{base}/{each}") for each in in_base)
        return PythonLayout(python, program, prefix, (3, int(minor[1]), 0), suffix, include, base_site)


WINDOWS = Windows()
