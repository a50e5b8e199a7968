"""The NVIDIA driver: the libcuda that the loader takes, and the kernel module behind it."""

import contextlib
import glob
import json
import os
import re
from functools import cached_property

from ..elf.binary import Binary
from ..elf.read import read_note
from ..errors import CannotCheck
from ..host import Host, read_text
from ..records import record
from ..resolve.files import Disk
from ..resolve.trace import Search
from .versions import is_stub, version_text

NAME = "libcuda.so.1"
_WSL = "/usr/lib/wsl/lib"
# Where WSL, Jetson, Kubernetes device plugins and NixOS put it.
_USUAL_FOLDERS = (
    _WSL,
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
)
_CONTAINER_SIGNS = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")


def flaw_of(library: Binary) -> str | None:
    """Return why a file that loads under the driver's name is no driver."""
    if is_stub(library):
        return "a stub"
    return None if library.soname in (None, NAME) else f"another library, {library.soname}"


@record(frozen=True)
class Driver:
    host: Host
    disk: Disk
    search: Search

    @cached_property
    def flaw(self) -> str | None:
        """What the search ended at, if that is not a working driver."""
        if self.search.obstacle:
            return self.search.obstacle.what
        if not (found := self.search.found):
            return None
        if self.wsl_library and not found.is_same_file(self.wsl_library) and "/wsl/" not in found.path:
            return flaw_of(found) or "a Linux driver, which cannot reach the GPU under WSL"
        return flaw_of(found)

    @property
    def library(self) -> Binary | None:
        return None if self.flaw else self.search.found

    @cached_property
    def wsl_library(self) -> Binary | None:
        found = self.disk.read(self.host.system(f"{_WSL}/{NAME}"))
        return found if isinstance(found, Binary) else None

    @cached_property
    def others(self) -> list[Binary]:
        """Working drivers that the loader passed over or does not know of."""
        paths = [candidate.path for candidate in self.search.untried if candidate.path]
        paths += [self.host.system(f"{folder}/{NAME}") for folder in _USUAL_FOLDERS]
        found = [self.wsl_library] if self.wsl_library else map(self.disk.read, paths)
        working = [each for each in found if isinstance(each, Binary) and not flaw_of(each)]
        return [each for each in working if each.machine == self.search.requester.machine]

    @cached_property
    def version(self) -> str | None:
        """The version in the file's name, or nvidia-smi's on WSL and Jetson, where that name has none."""
        if not self.library:
            return None
        if version := version_text(self.library.path):
            return version
        smi = self.host.which("nvidia-smi") or self.host.which(self.host.system(f"{_WSL}/nvidia-smi"))
        with contextlib.suppress(CannotCheck):
            said = (
                self.host.run([smi, "--query-gpu=driver_version", "--format=csv,noheader"]).stdout
                if smi
                else ""
            )
            if match := re.match(r"\d{3,4}(\.\d+)+", said):
                return match[0]
        return None

    @cached_property
    def module_version(self) -> str | None:
        text = read_text(self.host.system("/proc/driver/nvidia/version"))
        match = re.search(r"Kernel Module(?: for \S+)?\s+(\d+(?:\.\d+)+)", text)
        return match[1] if match else None

    @cached_property
    def gpus(self) -> list[str]:
        files = sorted(
            glob.glob(glob.escape(self.host.system("/proc/driver/nvidia/gpus")) + "/*/information")
        )
        return [name for file in files for name in re.findall(r"Model:\s*(.*\S)", read_text(file))]

    @cached_property
    def forward_branches(self) -> list[int] | None:
        """The module branches that a forward-compatibility build accepts; None for any other build."""
        if not self.library:
            return None
        with contextlib.suppress(ValueError, KeyError, TypeError):
            note = read_note(self.library.path, b"NVIDIA Corporation")
            return [int(branch) for branch in json.loads(note.rstrip(b"\0"))["driver"]]
        return [] if "compat" in os.path.dirname(os.path.realpath(self.library.path)) else None

    @property
    def in_container(self) -> bool:
        return any(map(self.host.exists, _CONTAINER_SIGNS)) or "KUBERNETES_SERVICE_HOST" in self.host.env


def installed_gpus(host: Host) -> tuple[int, ...] | None:
    """Return the architectures of this machine's GPUs, or None where one may be there and not answer."""
    with contextlib.suppress(CannotCheck):
        if smi := host.which("nvidia-smi"):
            said = host.run([smi, "--query-gpu=compute_cap", "--format=csv,noheader"]).stdout
            if found := re.findall(r"^(\d+)\.(\d)\s*$", said, re.MULTILINE):
                return tuple(dict.fromkeys(int(major + minor) for major, minor in found))
    return None if any(map(host.exists, ("/proc/driver/nvidia/gpus", "/dev/dxg", "/dev/nvgpu"))) else ()
