"""What the checks know about a started image, beyond its files and variables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import catalog
from ..machine.machine import Machine
from ..machine.trace import Resolution

_UNKNOWN_ENV = (
    "a directory does not record the image's ENV, which may have a search path; pass it with --image-env"
)
_ON_JETSON = "on a Jetson, NVIDIA's runtime may mount that library from the host"


class Obstacle(NamedTuple):
    """Why a program cannot be executed."""

    path: str
    cause: str
    symptom: str
    hint: str
    needs_chmod: bool = False
    doubt: str | None = None  # why it may not matter


@dataclass
class Launch:
    first: str = ""  # the program that the runtime executes
    programs: list[str] = field(default_factory=list)  # those that certainly run
    named: list[str] = field(default_factory=list)  # those that the arguments and scripts mention
    obstacle: Obstacle | None = None
    doubt: str | None = None  # why the search path may differ from the image's
    changes_directory: bool = False


@dataclass(frozen=True)
class Container:
    knows_env: bool
    volumes: tuple[str, ...]
    launch: Launch
    obstacles: tuple[Obstacle, ...]  # of the programs that are checked
    homes: Mapping[str, list[str]]  # the directories that have each library
    is_whole: bool  # no PATH narrows the check

    def doubt_about(self, machine: Machine, resolution: Resolution) -> str | None:
        """Return why a load that fails in the model may work in the real container."""
        failed = [each for each in resolution.failed if not catalog.is_driver_library(each.name)]
        names = [*(each.name for each in failed), *(each.library or "" for each in resolution.unbound)]
        recorded = (x.runpath or x.rpath for search in failed for x in search.chain)
        entries = [x for each in filter(None, recorded) for x in each.split(":")]
        entries += machine.entries("LD_LIBRARY_PATH")
        if self.launch.doubt:
            return self.launch.doubt
        if self.launch.changes_directory and not all(each.startswith(("/", "$")) for each in entries):
            return "the entry point changes the working directory, which is on the search path"
        if volume := next(filter(None, map(self.volume_with, entries)), None):
            return f"the search path leads into {volume}, which is a volume"
        if not self.knows_env and all(name in self.homes for name in names):
            return _UNKNOWN_ENV
        if is_for_jetson(machine) and all(x.startswith("libnv") or catalog.is_cuda_library(x) for x in names):
            return _ON_JETSON
        return None

    def volume_with(self, path: str) -> str | None:
        return next((x for x in self.volumes if f"{path}/".startswith(f"{x.rstrip('/')}/")), None)


def closed_directory(machine: Machine, path: str) -> str | None:
    """Return the directory on the way to a path that the container's user may not enter, if any."""
    parents = [*machine.fs.lineage(path)][:0:-1]
    return next((x for x in parents if machine.fs.is_dir(x) and not machine.fs.allows(x, os.X_OK)), None)


def is_for_jetson(machine: Machine) -> bool:
    signs = "/etc/nv_tegra_release", "/etc/ld.so.conf.d/nvidia-tegra.conf", "/usr/lib/aarch64-linux-gnu/tegra"
    is_stated = any(name.startswith("NVIDIA_REQUIRE_JETPACK") for name in machine.env)
    return machine.arch == "aarch64" and (is_stated or any(map(machine.fs.exists, signs)))
