"""The NVIDIA driver: the libcuda that the loader finds, and the kernel module behind it."""

import contextlib
import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..formats.cuda import is_stub
from ..formats.elf.binary import Binary
from ..formats.elf.read import read_note
from ..formats.pe.file import PeFile
from .files import Disk
from .gpus import WSL, Gpu, all_gpus, ask_nvidia_smi, visible_gpus
from .machine import Machine
from .trace import Search
from .versions import numbers, version_text

LIBCUDA = "libcuda.so.1"
_TEGRA_SIGNS, _TEGRA_ARCHITECTURES = ("/etc/nv_tegra_release", "/dev/nvgpu"), (53, 62, 72, 87, 101, 110)
_COMPAT_DIR = re.compile(r"[/-]compat(/|$)")
_CONTAINER_SIGNS = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")
# BuildKit creates none of those files. The mount of its root directory names the engine's storage.
_CONTAINER_ROOT = re.compile(r"^(\S+ ){4}/ .*/(docker|buildkit|containerd|containers)/", re.MULTILINE)


def flaw_of(library: Binary) -> str | None:
    """Return why a file that loads under the driver's name is not a driver."""
    if is_stub(library):
        return "a stub library"
    return None if library.soname in (None, LIBCUDA) else f"another library, {library.soname}"


def compatibility_note(library: Binary) -> dict[str, Any]:
    """Return the JSON note of a forward-compatibility build. Older builds have none."""
    if isinstance(library, PeFile) or not library.file:
        return {}
    with contextlib.suppress(ValueError, RecursionError):
        note = json.loads(read_note(library.file, b"NVIDIA Corporation").rstrip(b"\0"))
        return note if isinstance(note, dict) else {}
    return {}


def branches_in(note: dict[str, Any]) -> list[int]:
    """Return the module branches that a forward-compatibility build accepts, where it lists them."""
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        return [int(branch) for branch in note.get("driver", ())]
    return []


@dataclass(frozen=True)
class Driver:
    machine: Machine
    disk: Disk
    search: Search

    @property
    def name(self) -> str:
        return self.machine.platform.driver_library

    def _exists(self, path: str) -> bool:
        """Return whether a Linux system file exists. Under Wine, such files belong to another system."""
        return self.machine.platform.has_kernel_module and self.machine.fs.exists(path)

    def _read(self, path: str) -> str:
        return self.machine.fs.read_text(path) if self._exists(path) else ""

    @cached_property
    def flaw(self) -> str | None:
        """What the search ended at, if that is not a working driver."""
        if self.search.obstacle:
            return self.search.obstacle.what
        if not (found := self.search.found):
            return None
        # A container runtime mounts WSL's library elsewhere. Only a Linux driver's name has a version.
        if self.wsl_library and "/wsl/" not in found.path and version_text(self.machine, found.path):
            return flaw_of(found) or "a Linux driver, which cannot access the GPU under WSL"
        return flaw_of(found)

    @property
    def library(self) -> Binary | None:
        return None if self.flaw else self.search.found

    @property
    def is_the_hosts(self) -> bool:
        """Whether a container's runtime will mount it, so that it cannot be read."""
        return bool(self.library and self.library.planned)

    @cached_property
    def wsl_library(self) -> Binary | None:
        found = self._exists(path := f"{WSL}/{LIBCUDA}") and self.disk.read(path)
        return found if isinstance(found, Binary) else None

    @property
    def is_wsl(self) -> bool:
        """Whether this is WSL. A container there has /dev/dxg, and usually no /usr/lib/wsl/lib."""
        return bool(self.wsl_library) or self._exists("/dev/dxg")

    @cached_property
    def others(self) -> list[Binary]:
        """Working drivers that the loader skipped or does not search for."""
        platform = self.machine.platform
        if not (platform.has_kernel_module or self.flaw):  # then there is only one driver
            return []
        paths = [x.path for x in self.search.untried if x.path and platform.has_kernel_module]
        paths += (os.path.join(each, self.name) for each in platform.driver_dirs(self.machine))
        found = [self.wsl_library] if self.wsl_library else map(self.disk.read, paths)
        working = [each for each in found if isinstance(each, Binary) and not flaw_of(each)]
        return [each for each in working if each.arch == self.search.requester.arch]

    @cached_property
    def version(self) -> str | None:
        """The version in the file's name, or else nvidia-smi's, as on WSL, Jetson and Windows."""
        if not self.library:
            return None
        version = version_text(self.machine, self.library.path)
        if version and self.machine.platform.has_kernel_module:
            return version
        reported = (row[0] for row in ask_nvidia_smi(self.machine, "driver_version"))
        return next((each for each in reported if re.fullmatch(r"\d{3,4}(\.\d+)+", each)), version)

    @cached_property
    def module_version(self) -> str | None:
        text = self._read("/proc/driver/nvidia/version")
        match = re.search(r"Kernel Module(?: for \S+)?\s+(\d+(?:\.\d+)+)", text)
        return match[1] if match else None

    @cached_property
    def gpus(self) -> list[Gpu]:
        return visible_gpus(self.machine)

    @cached_property
    def is_tegra(self) -> bool:
        """Whether this is a Jetson, whose drivers are numbered separately: Orin's 540 runs CUDA 12.6."""
        if not self.machine.platform.has_kernel_module:
            return False
        has_tegra_gpu = any(each.architecture in _TEGRA_ARCHITECTURES for each in all_gpus(self.machine))
        has_tegra_library = bool(self.library and "/tegra/" in self.machine.fs.resolve(self.library.path))
        return has_tegra_gpu or has_tegra_library or any(map(self._exists, _TEGRA_SIGNS))

    @property
    def has_no_module(self) -> bool:
        """Whether nothing shows a kernel module. WSL, Jetson and some sandboxes have no file for it."""
        return self.machine.platform.has_kernel_module and not (
            self.module_version or self.is_wsl or self.is_tegra or all_gpus(self.machine)
        )

    @property
    def makes_device_files(self) -> bool:
        """Whether libcuda can have nvidia-modprobe create the files in /dev on first use."""
        return not self.in_container and self._exists("/usr/bin/nvidia-modprobe")

    @cached_property
    def is_out_of_reach(self) -> bool:
        """Whether the kernel module is visible and no GPU is, as in `docker build` on a machine with GPUs."""
        if not self.module_version or self.is_tegra or self.makes_device_files:
            return False
        has_devices = self.machine.fs.glob("/dev", "nvidia*")
        return not has_devices and not any(each.architecture for each in all_gpus(self.machine))

    @cached_property
    def _note(self) -> dict[str, Any]:
        return compatibility_note(self.library) if self.library else {}

    @property
    def forward_branches(self) -> list[int]:
        return branches_in(self._note)

    @property
    def is_forward_compatible(self) -> bool:
        """Whether it is a forward-compatibility build, which containers mount beside the host's libcuda."""
        if not (self.library and self.machine.platform.has_kernel_module):
            return False
        fs, module = self.machine.fs, self.module_version
        directory = os.path.dirname(fs.resolve(self.library.path))
        is_newer = module and numbers(version_text(self.machine, self.library.path) or "") > numbers(module)
        is_mounted = is_newer and self.in_container and fs.exists(f"{directory}/libcuda.so.{module}")
        has_note = self._note.keys() & {"driver", "CUDA version"}
        return bool(has_note or _COMPAT_DIR.search(directory) or is_mounted)

    def runs(self, major: int) -> bool:
        """Return whether it is new enough for a CUDA major, or its version is unknown."""
        if self.is_tegra and (stated := numbers(str(self._note.get("CUDA version", "")))):
            return stated[0] >= major
        return not self.version or self.machine.platform.driver_runs(self.version, major)

    @property
    def in_container(self) -> bool:
        if any(map(self._exists, _CONTAINER_SIGNS)) or "KUBERNETES_SERVICE_HOST" in self.machine.env:
            return True
        return bool(_CONTAINER_ROOT.search(self._read("/proc/self/mountinfo")))
