"""Predicts the wheel that scikit-build-core will build from a configure."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...cmake_files.build_dir import BuildDir
from ...inputs.wheel import UNKNOWN_SITE, Wheel, may_preload
from ...local_files import read_bytes
from ...machine.machine import Machine
from ...pyproject_file import read_pyproject

# The directories in which pip, build and uv make a build environment.
_BUILD_ENVIRONMENT = re.compile(
    r"(/[^:;]*?/(?:pip-build-env-[^/]+|build-env-[^/]+|builds-v\d+/[^/]+))(?=/|$)"
)
_MAX_SOURCES = 2000


def read_wheel_plan(
    machine: Machine, directory: BuildDir, bundled: Iterable[tuple[str, str]]
) -> Wheel | None:
    if not directory.is_skbuild or not directory.value("SKBUILD_PLATLIB_DIR"):
        return None
    python = directory.value("Python_EXECUTABLE")
    mentions = [python, directory.value("CMAKE_PREFIX_PATH"), *machine.entries("PATH")]
    temporary = tuple(dict.fromkeys(found for text in mentions for found in _BUILD_ENVIRONMENT.findall(text)))
    prefix = os.path.dirname(os.path.dirname(python))
    is_temporary = _BUILD_ENVIRONMENT.match(python)
    sites = [] if is_temporary else glob.glob(f"{glob.escape(prefix)}/lib/python*/site-packages")
    home = project_dir(directory)
    wheel = Wheel(
        site=sites[0] if len(sites) == 1 else UNKNOWN_SITE,
        declared=declared_dependencies(home),
        preloads=any(may_preload(machine.platform, read_bytes(path)) for path in python_sources(home)),
        temporary=temporary,
        interpreter=os.path.realpath(python) if python else None,
        staging=directory.value("SKBUILD_PLATLIB_DIR"),
    )
    return replace(wheel, files=tuple((wheel.place(place), source) for place, source in bundled))


def install_prefix(directory: BuildDir) -> str:
    """Return the prefix that scikit-build-core installs with, whatever the project sets, if it is in use."""
    staging, cached = directory.value("SKBUILD_PLATLIB_DIR"), directory.value("CMAKE_INSTALL_PREFIX")
    if not (directory.is_skbuild and staging):
        return ""
    return cached if cached.startswith(f"{os.path.dirname(staging)}/") else staging


def project_dir(directory: BuildDir) -> str:
    """Return the directory of pyproject.toml, which cmake.source-dir puts above the top CMakeLists.txt."""
    path = directory.source
    while directory.is_skbuild and not os.path.exists(f"{path}/pyproject.toml"):
        if path == (path := os.path.dirname(path)):
            return directory.source
    return path


def declared_dependencies(project: str) -> tuple[str, ...]:
    table = read_pyproject(project).get("project", {})
    optional = (each for group in table.get("optional-dependencies", {}).values() for each in group)
    return *table.get("dependencies", ()), *optional


def python_sources(project: str) -> Iterator[str]:
    for depth in "*", "*/*":
        for package in glob.glob(f"{glob.escape(project)}/{depth}/__init__.py"):
            yield from glob.glob(f"{glob.escape(os.path.dirname(package))}/*.py")[:_MAX_SOURCES]
