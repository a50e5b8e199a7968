"""The NVIDIA driver: the libcuda that the loader takes, and the kernel module behind it."""

import contextlib
import glob
import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import catalog
from ..formats.elf.binary import Binary
from ..formats.elf.read import read_note
from ..native import IS_WINDOWS
from .files import Disk
from .gpus import WSL, Gpu, all_gpus, ask_nvidia_smi, visible_gpus
from .machine import Machine, read_text
from .trace import Search
from .versions import is_stub, numbers, version_text

NAME = "nvcuda.dll" if IS_WINDOWS else "libcuda.so.1"
# Where WSL, Jetson, Kubernetes device plugins and NixOS put it.
_USUAL_DIRS = (
    WSL,
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
)
_TEGRA_SIGNS, _TEGRA_ARCHITECTURES = ("/etc/nv_tegra_release", "/dev/nvgpu"), (53, 62, 72, 87, 101, 110)
_COMPAT_DIR = re.compile(r"[/-]compat(/|$)")
_CONTAINER_SIGNS = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")
# BuildKit creates none of those files. The mount of its root directory names the engine's storage.
_CONTAINER_ROOT = re.compile(r"^(\S+ ){4}/ .*/(docker|buildkit|containerd|containers)/", re.MULTILINE)


def flaw_of(library: Binary) -> str | None:
    """Return why a file that loads under the driver's name is no driver."""
    if is_stub(library):
        return "a stub library"
    return None if library.soname in (None, NAME) else f"another library, {library.soname}"


@dataclass(frozen=True)
class Driver:
    machine: Machine
    disk: Disk
    search: Search

    @cached_property
    def flaw(self) -> str | None:
        """What the search ended at, if that is not a working driver."""
        if self.search.obstacle:
            return self.search.obstacle.what
        if not (found := self.search.found):
            return None
        # A container runtime mounts WSL's library elsewhere. Only a Linux driver's name has a version.
        if self.wsl_library and "/wsl/" not in found.path and version_text(found.path):
            return flaw_of(found) or "a Linux driver, which cannot access the GPU under WSL"
        return flaw_of(found)

    @property
    def library(self) -> Binary | None:
        return None if self.flaw else self.search.found

    @cached_property
    def wsl_library(self) -> Binary | None:
        found = self.disk.read(self.machine.system(f"{WSL}/{NAME}"))
        return found if isinstance(found, Binary) else None

    @property
    def is_wsl(self) -> bool:
        """Whether this is WSL. A container there has /dev/dxg, and usually no /usr/lib/wsl/lib."""
        return bool(self.wsl_library) or self.machine.exists("/dev/dxg")

    @cached_property
    def others(self) -> list[Binary]:
        """Working drivers that the loader passed over or does not know of."""
        paths = [candidate.path for candidate in self.search.untried if candidate.path]
        paths += [self.machine.system(f"{directory}/{NAME}") for directory in _USUAL_DIRS]
        found = [self.wsl_library] if self.wsl_library else map(self.disk.read, paths)
        working = [each for each in found if isinstance(each, Binary) and not flaw_of(each)]
        return [each for each in working if each.arch == self.search.requester.arch]

    @cached_property
    def version(self) -> str | None:
        """The version in the file's name, or nvidia-smi's on WSL and Jetson, where that name has none."""
        if not self.library:
            return None
        if version := version_text(self.library.path):
            return version
        told = (row[0] for row in ask_nvidia_smi(self.machine, "driver_version"))
        return next((each for each in told if re.fullmatch(r"\d{3,4}(\.\d+)+", each)), None)

    @cached_property
    def module_version(self) -> str | None:
        text = read_text(self.machine.system("/proc/driver/nvidia/version"))
        match = re.search(r"Kernel Module(?: for \S+)?\s+(\d+(?:\.\d+)+)", text)
        return match[1] if match else None

    @cached_property
    def gpus(self) -> list[Gpu]:
        return visible_gpus(self.machine)

    @cached_property
    def is_tegra(self) -> bool:
        """Whether this is a Jetson, whose drivers are numbered apart: Orin's 540 runs CUDA 12.6."""
        has_its_gpu = any(each.architecture in _TEGRA_ARCHITECTURES for each in all_gpus(self.machine))
        is_its_file = bool(self.library and "/tegra/" in os.path.realpath(self.library.path))
        return has_its_gpu or is_its_file or any(map(self.machine.exists, _TEGRA_SIGNS))

    @property
    def has_no_module(self) -> bool:
        """Whether nothing shows a kernel module. WSL, Jetson and some sandboxes have no file for it."""
        return not (self.module_version or self.is_wsl or self.is_tegra or all_gpus(self.machine))

    @property
    def makes_device_files(self) -> bool:
        """Whether libcuda can have nvidia-modprobe create the files in /dev on first use."""
        return not self.in_container and self.machine.exists("/usr/bin/nvidia-modprobe")

    @cached_property
    def is_out_of_reach(self) -> bool:
        """Whether the kernel module is visible and no GPU is, as in `docker build` on a machine with GPUs."""
        if not self.module_version or self.is_tegra or self.makes_device_files:
            return False
        has_devices = glob.glob(glob.escape(self.machine.system("/dev/nvidia")) + "*")
        return not has_devices and not any(each.architecture for each in all_gpus(self.machine))

    @cached_property
    def _note(self) -> dict[str, Any]:
        """What a forward-compatibility build says of itself. Older ones say nothing."""
        with contextlib.suppress(ValueError, RecursionError):
            note = read_note(self.library.path, b"NVIDIA Corporation") if self.library else b""
            said = json.loads(note.rstrip(b"\0"))
            return said if isinstance(said, dict) else {}
        return {}

    @property
    def forward_branches(self) -> list[int]:
        """The module branches that a forward-compatibility build accepts, where it lists them."""
        with contextlib.suppress(ValueError, TypeError):
            return [int(branch) for branch in self._note.get("driver", ())]
        return []

    @property
    def is_forward_compatible(self) -> bool:
        """Whether it is such a build. A container runtime mounts one beside the machine's own libcuda."""
        if not self.library:
            return False
        directory, module = os.path.dirname(os.path.realpath(self.library.path)), self.module_version
        is_newer = module and numbers(version_text(self.library.path) or "") > numbers(module)
        is_mounted = is_newer and self.in_container and os.path.exists(f"{directory}/libcuda.so.{module}")
        return bool(
            self._note.keys() & {"driver", "CUDA version"} or _COMPAT_DIR.search(directory) or is_mounted
        )

    def runs(self, major: int) -> bool:
        """Return whether it is new enough for a CUDA major, or does not say how new it is."""
        if self.is_tegra and (stated := numbers(str(self._note.get("CUDA version", "")))):
            return stated[0] >= major
        return not self.version or catalog.driver_runs(self.version, major)

    @property
    def in_container(self) -> bool:
        if any(map(self.machine.exists, _CONTAINER_SIGNS)) or "KUBERNETES_SERVICE_HOST" in self.machine.env:
            return True
        return bool(_CONTAINER_ROOT.search(read_text(self.machine.system("/proc/self/mountinfo"))))
