"""A wheel's binaries as they will stand in site-packages, built already or not."""

import os
import re

from .. import catalog
from ..elf.binary import Binary
from ..records import record
from ..system.file_owners import canonical

UNKNOWN_SITE = "/(site-packages)"
PRELOADS = re.compile(catalog.OPENS_A_LIBRARY + b"|" + catalog.IMPORTS_TORCH)
_BRINGS_ALL = re.compile(r"torch$|jax\[.*cuda|cupy.*\[.*ctk|cuda-toolkit\[.*\ball\b|tensorflow\[.*cuda")


@record(frozen=True)
class Wheel:
    site: str = UNKNOWN_SITE
    declared: tuple[str, ...] = ()  # its run-time dependencies
    preloads: bool = False
    files: tuple[tuple[str, str], ...] = ()  # where a file will stand, and where it is now
    temporary: tuple[str, ...] = ()  # folders that are gone after the build
    interpreter: str | None = None
    name: str = ""
    staging: str = ""  # CMake installs here what goes into `site`

    def place(self, path: str) -> str:
        inside = self.staging and f"{path}/".startswith(f"{self.staging}/")
        return self.site + path.removeprefix(self.staging) if inside else path

    def vanishes(self, path: str) -> bool:
        homes = tuple(f"{folder}/" for folder in self.temporary)
        return bool(homes) and any(f"{each}/".startswith(homes) for each in (path, os.path.realpath(path)))

    def supplier(self, soname: str, major: int) -> tuple[str, str] | None:
        """The declared dependency that installs a library, and the folder that it goes to."""
        if not (wheel := catalog.wheel_of(soname, major)):
            return None
        extra = "cublas" if "cublas" in soname else catalog.stem(soname).lower()
        for requirement in self.declared:
            name = canonical(re.split(r"[^\w.\[\], -]|(?<=\w) (?!\[)", requirement.strip())[0]).replace(
                " ", ""
            )
            series = re.search(r"[=~]=\s*(\d+)", requirement)
            in_toolkit = re.match(rf"cuda-toolkit\[.*\b{extra}\b", name) and not (
                series and int(series[1]) != major
            )
            if name == wheel[0] or in_toolkit or _BRINGS_ALL.match(name):
                return requirement, wheel[1]
        return None


def major_of(binary: Binary) -> int:
    exact = [majors for name in binary.needed if len(majors := catalog.majors(name)) == 1]
    return min(exact[0]) if exact else 12
