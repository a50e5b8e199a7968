"""Remedies that install one of NVIDIA's packages, in a version that every installed package allows."""

import os
import re
from collections.abc import Iterator, Sequence

from ... import catalog
from ...edits import ChangePackage, PrependPathEntry, Remedy
from ...python_env.installer import conda_command, pip_command
from ...python_env.requirements import Requirement, pinned_version
from ...resolve.trace import Search, Unbound
from ...simulate.result import Simulation
from ...system.file_owners import Owner, owner_of


def requirements_on(simulation: Simulation, name: str) -> list[Requirement]:
    return (
        [each for each in simulation.imports.requirements if each.name == name] if simulation.imports else []
    )


def install(
    simulation: Simulation, name: str, version: str, *flags: str, brings: Sequence[str] = ()
) -> ChangePackage:
    """Return the edit that installs a package: with its dependencies if it is new, and else alone."""
    assert simulation.imports
    python = simulation.imports.python
    old = python.packages.get(name)
    command = (
        *pip_command(simulation.input.host, python, "install", old),
        *(["--no-deps"] if old else []),
        *flags,
    )
    replaced = [f"{old.site}/{relative}" for relative in old.libraries] if old else []
    return ChangePackage(name, version, (*command, f"{name}=={version}"), (*brings, *replaced))


def own_package(simulation: Simulation, path: str) -> Owner | None:
    """Return the package of this environment that a file belongs to."""
    owner = simulation.imports and owner_of(path)
    if not simulation.imports or not owner:
        return None
    python = simulation.imports.python
    return owner if owner.home in map(os.path.realpath, (*python.path, python.prefix)) else None


def replace_package(
    simulation: Simulation, path: str, lacks: Sequence[Unbound], floor: Sequence[Requirement] = ()
) -> Iterator[Remedy]:
    """Yield the remedies that replace a library of the environment that is too old."""
    owner = own_package(simulation, path)
    if not owner or not catalog.is_cuda_library(path):
        return
    # nvJitLink names its symbols after the release that added them.
    suffixes = [re.search(r"_(1\d)_(\d+)$", each.symbol or "") for each in lacks]
    release = max((tuple(map(int, match.groups())) for match in suffixes if match), default=None)
    minor = ".".join(map(str, release)) if release else None
    if owner.manager == "conda":
        if minor:
            command = conda_command(simulation.input.host, owner.home, f"{owner.name}={minor}")
            yield (ChangePackage(owner.name, minor, command, (path,)),)
        return
    requirements = [*requirements_on(simulation, owner.name), *floor]
    needs = [Requirement(requirements[0].by, owner.name, f">={minor}")] if requirements and minor else []
    version = pinned_version([*requirements, *needs])
    if not version and minor and all(requirement.allows(f"{minor}.999") for requirement in requirements):
        version = f"{minor}.*"
    if version and version != owner.version:
        yield (install(simulation, owner.name, version),)


def add_packages(
    simulation: Simulation, searches: Sequence[Search], *, only_required: bool
) -> Iterator[Remedy]:
    """Yield the remedies that install the libraries that the environment lacks."""
    if not simulation.imports:
        return
    wanted: dict[tuple[str, str, str], list[str]] = {}
    for search in searches:
        major = _major(simulation, search)
        wheel, series = catalog.wheel_of(search.name, major), catalog.wheel_series(search.name, major)
        if not wheel or not series or (only_required and not requirements_on(simulation, wheel[0])):
            return
        wanted.setdefault((*wheel, series), []).append(search.name)
    site = simulation.imports.python.site
    installs, paths = [], []
    for (name, folder, series), sonames in wanted.items():
        present = simulation.imports.packages.get(name)
        version = pinned_version(requirements_on(simulation, name)) or f"{series}.*"
        if present and (
            not present.version.startswith(f"{series}.") or os.path.exists(f"{site}/{folder}/{sonames[0]}")
        ):
            return  # something else relies on the series that is there
        flags = ["--force-reinstall"] if present else []
        installs.append(
            install(simulation, name, version, *flags, brings=[f"{site}/{folder}/{x}" for x in sonames])
        )
        paths.append(PrependPathEntry("LD_LIBRARY_PATH", f"{site}/{folder}"))
    yield tuple(installs)
    yield (*installs, *paths)


def _major(simulation: Simulation, search: Search) -> int:
    """Return the CUDA major of a library. Where its SONAME serves two, its neighbours or torch tell."""
    for name in search.name, *search.requester.needed:
        if len(majors := catalog.majors(name)) == 1:
            return min(majors)
    torch = simulation.imports and simulation.imports.torch
    named = re.search(r"cuda(\d\d)", search.requester.path)
    return int(named[1]) if named else int(torch.cuda.partition(".")[0]) if torch and torch.cuda else 12
