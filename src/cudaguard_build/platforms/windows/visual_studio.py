"""Visual Studio, read from its files: its MSVC toolsets, its CUDA toolsets, and their limits."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ...filesystem import FileSystem
from ...machine.machine import Machine
from ...machine.toolkit import Toolkit
from ...machine.versions import Version, numbers
from .toolkits import program_files

_ACCEPTED = re.compile(r"#\s*if\s+_MSC_VER\s*<\s*(\d{4})\s*\|\|\s*_MSC_VER\s*>=\s*(\d{4})\s+#\s*error")
_WANTED = re.compile(r"expected CUDA (\d+)\.(\d+)")
_IN_A_TOOLSET = re.compile(r"(.*)[\\/]VC[\\/]Tools[\\/]MSVC[\\/](\d+\.\d+[\d.]*)[\\/]bin[\\/]", re.IGNORECASE)
_INTEGRATION = "extras/visual_studio_integration/MSBuildExtensions"


@dataclass(frozen=True)
class Msvc:
    """One toolset of the C++ compiler, such as 14.44.35207."""

    fs: FileSystem = field(compare=False)
    instance: str  # the directory of its Visual Studio
    name: str

    @property
    def directory(self) -> str:
        return os.path.join(self.instance, "VC", "Tools", "MSVC", self.name)

    @property
    def compiler(self) -> str:
        return os.path.join(self.directory, "bin", "Hostx64", "x64", "cl.exe")

    @property
    def msc_ver(self) -> int:
        return 1900 + numbers(self.name)[1]

    @cached_property
    def lowest_cuda(self) -> Version:
        """The CUDA release that its C++ library asks for in yvals_core.h, or nothing."""
        stated = _WANTED.search(self.fs.read_text(f"{self.directory}/include/yvals_core.h"))
        return (int(stated[1]), int(stated[2])) if stated else ()


@dataclass(frozen=True)
class VisualStudio:
    fs: FileSystem = field(compare=False)
    directory: str

    @cached_property
    def toolsets(self) -> list[Msvc]:
        """Its MSVC toolsets, the newest first."""
        names = (x for x in self.fs.names(f"{self.directory}/VC/Tools/MSVC") if len(numbers(x)) > 1)
        return [Msvc(self.fs, self.directory, name) for name in sorted(names, key=numbers, reverse=True)]

    def toolset(self, version: str = "", platform_toolset: str = "") -> Msvc | None:
        """Return the toolset that a version such as 14.38 names, or else the default of one such as v143."""
        files = [f"Microsoft.VCToolsVersion{x}.default.txt" for x in (f".{platform_toolset}", "")]
        defaults = (self.fs.read_text(f"{self.directory}/VC/Auxiliary/Build/{x}").strip() for x in files)
        wanted = version or next(filter(None, defaults), "")
        return next((each for each in self.toolsets if f"{each.name}.".startswith(f"{wanted}.")), None)

    @cached_property
    def cuda_toolsets(self) -> list[Version]:
        """The releases whose integration is installed in it. CMake takes the first."""
        return _releases(self.fs, self.directory, "MSBuild/Microsoft/VC/v*/BuildCustomizations")


def _releases(fs: FileSystem, directory: str, pattern: str) -> list[Version]:
    names = map(os.path.basename, fs.glob(directory, f"{pattern}/CUDA *.props"))
    return sorted(filter(None, {numbers(name[5:]) for name in names}), reverse=True)


def has_integration(machine: Machine, root: str) -> bool:
    """Return whether `-T cuda=` can name a directory: it brings its own toolset for Visual Studio."""
    patterns = _INTEGRATION, f"CUDAVisualStudioIntegration/{_INTEGRATION}"
    return any(_releases(machine.fs, root, each) for each in patterns)


def accepted_msvc(toolkit: Toolkit) -> range | None:
    """Return the values of _MSC_VER that a toolkit's host_config.h accepts."""
    headers = (toolkit.fs.read_text(f"{each}/crt/host_config.h") for each in toolkit.include_dirs)
    stated = next(filter(None, map(_ACCEPTED.search, headers)), None)
    return range(int(stated[1]), int(stated[2])) if stated else None


def msvc_of(machine: Machine, compiler: str) -> Msvc | None:
    """Return the toolset that a cl.exe, or its directory, belongs to."""
    match = _IN_A_TOOLSET.match(os.path.normpath(compiler))
    return Msvc(machine.fs, match[1], match[2]) if match else None


def find_visual_studios(machine: Machine) -> list[VisualStudio]:
    """Return the installations that have the C++ tools, newest first. The installer records each one."""
    directories = [machine.env.get("VSINSTALLDIR", "")]
    records = machine.env.get("ProgramData", "C:\\ProgramData")
    for path in machine.fs.glob(records, "Microsoft/VisualStudio/Packages/_Instances/*/state.json"):
        with suppress(ValueError, LookupError, TypeError):
            directories.append(str(json.loads(machine.fs.read_bytes(path))["installationPath"]))
    for home in program_files(machine), machine.env.get("ProgramFiles(x86)"):
        directories += machine.fs.glob(home, "Microsoft Visual Studio/*/*") if home else []
    paths = map(os.path.normpath, filter(None, directories))
    unique = {os.path.normcase(path): VisualStudio(machine.fs, path) for path in paths}
    usable = (each for each in unique.values() if each.toolsets)
    return sorted(usable, key=lambda each: numbers(each.toolsets[0].name), reverse=True)
