"""A wheel's binaries as they will be laid out in site-packages, whether or not they are built yet."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from .. import catalog
from ..dist_info import canonical
from ..formats.elf.binary import Binary
from ..machine.machine import Platform

if TYPE_CHECKING:
    from packaging.requirements import Requirement

UNKNOWN_SITE = os.path.abspath("/(site-packages)")
SEARCHES_PATH = re.compile(rb"winmode\W+(0\b|ctypes\.RTLD_GLOBAL)")  # ctypes then ignores added directories


@dataclass(frozen=True)
class Wheel:
    site: str = UNKNOWN_SITE
    declared: tuple[str, ...] = ()  # its run-time dependencies
    preloads: bool = False
    searches_path: bool = False  # its code opens DLLs in a way that searches PATH
    files: tuple[tuple[str, str], ...] = ()  # where a file will be installed, and where it is now
    temporary: tuple[str, ...] = ()  # directories that are gone after the build
    interpreter: str | None = None
    name: str = ""
    staging: str = ""  # CMake installs here what goes into `site`

    def other_system(self, platform: Platform) -> str | None:
        """Return the system that its file name says it is for, if that is another one."""
        tag = os.path.basename(self.name).partition("-")[2].rpartition("-")[2]
        systems = {"win": "Windows", "linux": "Linux", "macosx": "macOS"}
        named = next((system for word, system in systems.items() if word in tag), None)
        return None if named == platform.name else named

    def place(self, path: str) -> str:
        inside = self.staging and f"{path}/".startswith(f"{self.staging}/")
        return self.site + path.removeprefix(self.staging) if inside else path

    def vanishes(self, path: str) -> bool:
        homes = tuple(f"{directory}/" for directory in self.temporary)
        return bool(homes) and any(f"{each}/".startswith(homes) for each in (path, os.path.realpath(path)))

    def supplier(self, soname: str, major: int) -> tuple[str, str] | None:
        """Return the declared dependency that installs a library, and the directory that it goes to."""
        if not (wheel := catalog.wheel_of(soname, major)):
            return None
        extra = "cublas" if "cublas" in soname else catalog.stem(soname).lower()
        for text, requirement in self._requirements:
            name, extras = canonical(requirement.name), set(map(canonical, requirement.extras))
            pins = (each.version for each in requirement.specifier if each.operator in ("==", "~="))
            pinned = {each.partition(".")[0] for each in pins}
            in_toolkit = name == "cuda-toolkit" and extras & {extra, "all"} and pinned <= {str(major)}
            if name == wheel[0] or in_toolkit or _brings_all(name, extras):
                return text, wheel[1]
        return None

    @property
    def dependencies(self) -> list[str]:
        """The canonical names of what it declares."""
        return [canonical(requirement.name) for _, requirement in self._requirements]

    @cached_property
    def _requirements(self) -> list[tuple[str, "Requirement"]]:
        """The lines of `declared` that an installer would accept, each with its parsed form."""
        if not self.declared:
            return []
        from packaging.requirements import InvalidRequirement, Requirement  # slow, and only wheels need it

        requirements = []
        for text in self.declared:
            with suppress(InvalidRequirement, RecursionError):
                requirements.append((text, Requirement(text)))
        return requirements


def may_preload(platform: Platform, code: bytes) -> bool:
    """Return whether Python code opens libraries itself, or imports torch, which does."""
    return bool(re.search(platform.opens_a_library + b"|" + catalog.IMPORTS_TORCH, code))


def _brings_all(name: str, extras: set[str]) -> bool:
    """Return whether a dependency is a framework that depends on all of NVIDIA's wheels."""
    if name in ("jax", "tensorflow"):
        return any("cuda" in extra for extra in extras)
    return name == "torch" or (name.startswith("cupy") and "ctk" in extras)


def major_of(binary: Binary) -> int:
    exact = [majors for name in binary.needed if len(majors := catalog.majors(name)) == 1]
    return min(exact[0]) if exact else 12
