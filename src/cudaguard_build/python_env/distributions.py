"""Installed distributions, read straight from their metadata: importlib.metadata is slow to import."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

from .. import catalog
from ..coverage import Item, Weight
from ..dist_info import canonical, declared_requirements, recorded_sizes, recorded_top_level
from ..edits import ChangePackage
from ..machine.machine import Machine


@dataclass(frozen=True)
class Package:
    machine: Machine = field(compare=False, repr=False)
    name: str
    version: str
    site: str
    info: str

    def read(self, name: str) -> str:
        return self.machine.fs.read_text(f"{self.info}/{name}")

    @cached_property
    def _record(self) -> bytes:
        return self.machine.fs.read_bytes(f"{self.info}/RECORD")

    @cached_property
    def libraries(self) -> Mapping[str, int | None]:
        """Its shared objects, relative to `site`, with the size that it recorded."""
        return recorded_sizes(self._record, self.machine.platform.library_ending)

    def records(self, relative: str) -> bool:
        return relative in recorded_sizes(self._record, re.escape(relative))

    @cached_property
    def is_editable(self) -> bool:
        return bool(re.search(r'"editable": *true', self.read("direct_url.json")))

    def intact_files(self, directory: str) -> dict[str, object]:
        """Return the inodes of its libraries in one directory by name, if all have their recorded size."""
        inodes: dict[str, object] = {}
        for relative, size in self.libraries.items():
            if relative.startswith(directory):
                status = self.machine.fs.status(f"{self.site}/{relative}")
                if not status or status.st_size != size:
                    return {}
                inodes[os.path.basename(relative)] = status.st_dev, status.st_ino
        return inodes

    def removal(self) -> ChangePackage:
        """Return the edit that uninstalls it.

        It lists only the toolkit's libraries, because a fix that removes any others puts them back.
        """
        paths = (f"{self.site}/{each}" for each in self.libraries if catalog.comes_with_toolkit(each))
        return ChangePackage(self.name, None, tuple(paths))

    @cached_property
    def top_level(self) -> frozenset[str]:
        return recorded_top_level(self._record)

    @cached_property
    def requires(self) -> list[str]:
        return declared_requirements(self.machine.fs.read_text(f"{self.info}/METADATA", 1 << 20))

    @property
    def required_names(self) -> set[str]:
        """The canonical names of its requirements, without those of its extras."""
        return {canonical(re.split(r"[^\w.-]", line)[0]) for line in self.requires if "extra ==" not in line}


class EggLink(Package):
    """What `setup.py develop` installs. Its metadata stays in the project, in an .egg-info directory."""

    def read(self, name: str) -> str:
        if name != "direct_url.json":
            return super().read(name)
        project = os.path.dirname(self.info)
        if not self.machine.fs.exists(f"{project}/setup.py"):  # a src layout
            project = os.path.dirname(project)
        return json.dumps({"url": f"file://{quote(os.fsencode(project))}", "dir_info": {"editable": True}})

    @cached_property
    def requires(self) -> list[str]:
        return re.split(r"(?m)^\[", self.read("requires.txt"))[0].split()  # sections are conditional


def find_packages(machine: Machine, path: Sequence[str]) -> tuple[dict[str, Package], list[Item]]:
    """Return the first distribution of each name on the import path, and what could not be read."""
    packages: dict[str, Package] = {}
    problems = []
    for site in path:
        if not machine.fs.allows(site, os.R_OK | os.X_OK):
            problems.append(Item("load", "file", site, "it cannot be read"))
        for entry in machine.fs.names(site):
            if match := re.fullmatch(r"(\w[\w.]*)-(\d[^-]*)\.dist-info", entry):
                package = Package(machine, canonical(match[1]), match[2], site, f"{site}/{entry}")
                packages.setdefault(package.name, package)
                if not machine.fs.read_bytes(f"{package.info}/METADATA", 4096).count(b"Name:"):
                    reason = f"{package.info} has no usable METADATA"
                    problems.append(Item("load", "package", "", reason, Weight.MINOR, "requirement-broken"))
            elif entry.endswith(".egg-link") and (linked := _read_egg_link(machine, site, entry)):
                packages.setdefault(linked.name, linked)
    return packages, problems


def _read_egg_link(machine: Machine, site: str, entry: str) -> EggLink | None:
    name = canonical(entry.removesuffix(".egg-link"))
    directory = os.path.join(site, machine.fs.read_text(f"{site}/{entry}").partition("\n")[0].strip())
    for info in machine.fs.glob(os.path.normpath(directory), "*.egg-info"):
        version = re.search(r"^Version: *(\S+)", machine.fs.read_text(f"{info}/PKG-INFO"), re.MULTILINE)
        if version and canonical(os.path.basename(info).removesuffix(".egg-info")) == name:
            return EggLink(machine, name, version[1], site, info)
    return None
