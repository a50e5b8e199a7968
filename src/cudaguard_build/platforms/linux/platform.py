"""Linux with glibc."""

import os
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from ... import catalog
from ...filesystem import FileSystem
from ...formats.damage import is_damaged_elf
from ...formats.elf import read as elf
from ...formats.elf.binary import BadFile
from ...machine.driver import LIBCUDA
from ...machine.gpus import WSL
from ...machine.machine import Machine, Platform, PythonLayout
from ...machine.versions import version_from_files
from .toolkits import unix_nvcc_candidates, unix_toolkit_at

# Where WSL, Jetson, Kubernetes device plugins and NixOS put the driver.
_USUAL_DIRS = (
    WSL,
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
)


class Linux(Platform):
    name = "Linux"
    binary_format = "ELF"
    binary_title = "ELF program or shared library"
    magic = elf.MAGIC
    library_ending = r"\.so[.\d]*"
    path_separator = ":"
    driver_library = LIBCUDA
    lowest_driver = catalog.LOWEST_DRIVER
    has_kernel_module = models_builds = True
    site_pattern = "lib/python3.*/site-packages"
    python_values = MappingProxyType(
        {"sys.platform": "linux", "os.name": "posix", "platform.system()": "Linux"}
    )
    opens_a_library = catalog.OPENS_A_LIBRARY

    read_binary = staticmethod(elf.read_binary)
    library_version = staticmethod(version_from_files)
    toolkit_at = staticmethod(unix_toolkit_at)
    nvcc_candidates = staticmethod(unix_nvcc_candidates)

    def environment(self, variables: Mapping[str, str]) -> Mapping[str, str]:
        return variables

    def absolute(self, cwd: str, path: str) -> str:
        return path if path.startswith("/") else os.path.join(cwd, path)

    def program_names(self, program: str, env: Mapping[str, str]) -> list[str]:
        return [program]

    def was_loadable(self, machine: Machine, file: BadFile, name: str) -> bool:
        return is_damaged_elf(machine.fs, file, name, machine.arch)

    def library_name(self, stem: str, major: int) -> str:
        return catalog.soname(stem, major) or f"lib{stem}.so.{major}"

    def wheel_dir(self, name: str, major: int) -> str | None:
        return wheel[1] if (wheel := catalog.wheel_of(name, major)) else None

    def runtime_dirs(self, machine: Machine, root: str) -> Sequence[str]:
        return f"{root}/lib64", f"{root}/lib"

    def driver_dirs(self, machine: Machine) -> Sequence[str]:
        return _USUAL_DIRS

    def gpu_signs(self, machine: Machine) -> Sequence[str]:
        return "/proc/driver/nvidia/gpus", "/dev/dxg", "/dev/nvgpu"

    def python_of(self, fs: FileSystem, prefix: str) -> str:
        return f"{prefix}/bin/python"

    def python_layout(self, machine: Machine, site: str) -> PythonLayout | None:
        match = re.fullmatch(r"(.*)/lib(?:64)?/(python(\d)\.(\d+))/(?:site|dist)-packages", site)
        if not match or not machine.fs.exists(python := f"{match[1]}/bin/{match[2]}"):
            return None
        prefix, name, major, minor = match.groups()
        program, suffix = machine.fs.resolve(python), f".cpython-{major}{minor}-{machine.arch}-linux-gnu.so"
        base, version = os.path.dirname(os.path.dirname(program)), (int(major), int(minor), 0)
        include, base_site = f"{base}/include/{name}", f"{base}/lib/{name}/site-packages"
        return PythonLayout(python, program, prefix, version, suffix, include, base_site)


LINUX = Linux()
