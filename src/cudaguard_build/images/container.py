"""What the checks know about a started image, beyond its files and variables."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..machine.machine import Machine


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
    path_doubt: str | None = None  # why the search path may differ from the image's
    file_doubt: str | None = None  # why even its files may
    library_paths: list[str] = field(default_factory=list)  # what scripts assign to LD_LIBRARY_PATH
    changes_modes: bool = False
    is_idle: bool = True  # the last of `programs`, if any, is a shell that waits for the user
    changes_directory: bool = False


@dataclass(frozen=True)
class Container:
    knows_env: bool
    volumes: tuple[str, ...]
    launch: Launch
    obstacles: tuple[Obstacle, ...]  # of the programs that are checked
    homes: Mapping[str, list[str]]  # the directories that have each library
    copies: Counter[str]  # how many files have each library's name, wherever they are
    is_whole: bool  # no PATH narrows the check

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
