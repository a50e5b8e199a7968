"""How to supply a library that an image lacks, and how to uncover the host's driver in one."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ... import catalog
from ...edits import InstallSystemPackage, Remedy
from ...images.container import closed_directory
from ...images.requirements import cuda_version
from ...machine.driver import Driver
from ...machine.machine import Machine
from ...machine.trace import Search
from ...report import Evidence
from ...simulate.result import Simulation
from .evidence import listed
from .failed_searches import Explanation, FailedSearch, leading

# What CUDA programs often link and small base images lack, with its package for apt and for dnf.
SYSTEM_PACKAGES = {
    "libatomic.so.1": ("libatomic1", "libatomic"),
    "libcrypto.so.3": ("libssl3", "openssl-libs"),
    "libcurl.so.4": ("libcurl4", "libcurl"),
    "libgcc_s.so.1": ("libgcc-s1", "libgcc"),
    "libgfortran.so.5": ("libgfortran5", "libgfortran"),
    "libGL.so.1": ("libgl1", "mesa-libGL"),
    "libgomp.so.1": ("libgomp1", "libgomp"),
    "libibverbs.so.1": ("libibverbs1", "libibverbs"),
    "libnuma.so.1": ("libnuma1", "numactl-libs"),
    "libopenblas.so.0": ("libopenblas0", "openblas"),
    "libssl.so.3": ("libssl3", "openssl-libs"),
    "libstdc++.so.6": ("libstdc++6", "libstdc++"),
    "libvulkan.so.1": ("libvulkan1", "vulkan-loader"),
    "libz.so.1": ("zlib1g", "zlib"),
}
_OF_THE_BASE_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|gomp|stdc\+\+)\.so\.|ld-linux")
_REPOSITORY_FILES = ("/etc/apt/sources.list.d", "/etc/yum.repos.d")


def newer_base_image(simulation: Simulation, library: str, user: str) -> str | None:
    """Return the advice for a library that is too old for `user`, if it is part of an image's base."""
    if simulation.input.container and _OF_THE_BASE_SYSTEM.match(library):
        return f"base the last stage on the distribution release that built {user}, or on a later one"
    return None


def for_absent_library(
    simulation: Simulation, failures: Sequence[FailedSearch], usual: Explanation
) -> Explanation:
    """Return the explanation for libraries of which an image has no copy that can be loaded."""
    outcome, search = leading(failures)
    if closed := _out_of_reach(simulation, search):
        way = f"install it elsewhere, or run as root: chmod a+rX {shlex.quote(closed)}"
        return Explanation(
            [Evidence("cause", f"the image's USER has no access to {closed}")], usual.symptom, [way], ()
        )
    usual = usual._replace(evidence=[Evidence("cause", "the image has no usable copy of it")])
    if outcome.package and catalog.is_cuda_library(search.name):  # a wheel supplies it
        return usual
    searches = [each.search for each in failures]
    remedies = *usual.remedies, *filter(None, [_installs(simulation, searches)])
    return usual._replace(alternatives=_how_to_supply(simulation, searches), remedies=remedies)


def _out_of_reach(simulation: Simulation, search: Search) -> str | None:
    """Return the directory or file whose permissions keep the image's user from a copy of a library."""
    machine = simulation.machine
    for path in (f"{each}/{search.name}" for each in simulation.homes.get(search.name, ())):
        if closed := closed_directory(machine, path):
            return closed
        if machine.fs.exists(path) and not machine.fs.allows(path, os.R_OK):
            return path
    return None


def _how_to_supply(simulation: Simulation, searches: Sequence[Search]) -> Iterator[str]:
    """Yield, for each library, its package and where the build stage usually has it."""
    machine, by_name = simulation.machine, {each.name: each for each in searches}
    packages = {name: package for name, each in by_name.items() if (package := _package(simulation, each))}
    for is_nvidias in True, False:
        if own := {x: y for x, y in packages.items() if catalog.is_cuda_library(x) == is_nvidias}:
            origin = " from NVIDIA's repository" if is_nvidias else ""
            yield f"install {' '.join(dict.fromkeys(own.values()))}{origin}, for {listed(list(own))}"
    by_origin: dict[str, list[str]] = {}
    for name, search in by_name.items():
        recorded = (search.requester.runpath or search.requester.rpath or "").split(":")
        built_in = next((x for x in recorded if x.startswith("/") and not machine.fs.exists(x)), "")
        if catalog.comes_with_toolkit(name):
            by_origin.setdefault("/usr/local/cuda/lib64", []).append(name)
        elif name not in packages:
            by_origin.setdefault(built_in, []).append(name)
    for origin, names in by_origin.items():
        yield f"copy {listed(names)} from the build stage" + (origin and f", probably from {origin}")
    if any(map(catalog.comes_with_toolkit, by_name)):
        yield "base the last stage on NVIDIA's `runtime` image for the CUDA release of the build stage"


def _installs(simulation: Simulation, searches: Sequence[Search]) -> Remedy:
    """Return the edits that install all of these libraries, or none if one of them has no known package."""
    packages = {each.name: _package(simulation, each) for each in searches}
    needs_repository = any(map(catalog.is_cuda_library, packages))
    if not all(packages.values()) or (needs_repository and not _has_nvidias_repository(simulation.machine)):
        return ()
    return tuple(InstallSystemPackage(package, name) for name, package in packages.items())


def build_tools(machine: Machine, python_h: str | None) -> Remedy:
    """Return the edits that install a C compiler, and the distribution's Python.h if that is missing."""
    is_rpm = _is_rpm(machine)
    # apt would only recommend the C library's headers.
    names = [] if machine.which("gcc") else ["gcc"] if is_rpm else ["gcc", "libc6-dev"]
    edits = [InstallSystemPackage(name, "/usr/bin/gcc") for name in names]
    if match := re.fullmatch(r"/usr/include/(python3\.\d+)/Python\.h", python_h or ""):
        edits.append(InstallSystemPackage(f"{match[1]}-devel" if is_rpm else f"lib{match[1]}-dev", match[0]))
    return tuple(edits)


def _is_rpm(machine: Machine) -> bool:
    return machine.fs.is_dir("/etc/yum.repos.d")


def _package(simulation: Simulation, search: Search) -> str:
    machine = simulation.machine
    is_rpm = _is_rpm(machine)
    if search.name in SYSTEM_PACKAGES:
        return SYSTEM_PACKAGES[search.name][is_rpm]
    if not (library := catalog.library_of(search.name)):
        return ""
    built_with = (simulation.release_of(each) for each in search.chain)
    releases = [each for each in (cuda_version(machine.env), *built_with) if len(each) == 2]
    majors = catalog.majors(search.name) or {each[0] for each in releases[-1:]}
    # Any release of a major version has the same file names, and the newest has every symbol.
    release = max((x for x in releases or catalog.DRIVER_BRANCH if x[0] in majors), default=None)
    if release and library.stem == "nccl":
        return "libnccl" if is_rpm else "libnccl2"
    if not release or (library.stem == "cudnn" and not search.name.endswith(".9")):
        return ""
    for_building = library.packages.dnf if is_rpm else library.packages.apt
    return re.sub("-dev(el)?", "", for_building).format(major=release[0], minor=release[1])


def _has_nvidias_repository(machine: Machine) -> bool:
    files = (each for directory in _REPOSITORY_FILES for each in machine.fs.glob(directory, "*"))
    return any("/compute/cuda/repos/" in machine.fs.read_text(each) for each in files)


def names_in_image(driver: Driver) -> list[str]:
    """Return every name of an image's own libcuda, since ldconfig links it again from any that remains."""
    fs, path = driver.machine.fs, driver.search.steps[-1].path
    if not path or fs.is_pending(path):
        return []
    names = fs.glob(fs.tidy(os.path.dirname(path)), "libcuda.so*")
    return [each for each in names if fs.resolve(each) == fs.resolve(path)]
