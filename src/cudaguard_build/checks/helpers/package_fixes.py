"""Remedies that install NVIDIA's packages, in versions that every installed package allows."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from ... import catalog
from ...edits import ChangePackage, PrependPathEntry, Remedy
from ...machine.file_owners import Owner, owner_of
from ...machine.trace import Unbound
from ...machine.versions import dotted, numbers
from ...python_env.distributions import Package
from ...python_env.project import is_conda
from ...python_env.requirements import (
    Requirement,
    nvidia_extras,
    pinned_version,
    requirements_under_any_extra,
)
from ...simulate.imports import Imports
from .failed_searches import FailedSearch


def requirements_on(imports: Imports, name: str) -> list[Requirement]:
    return [each for each in imports.requirements if each.name == name]


def install(
    imports: Imports,
    name: str,
    version: str,
    *,
    brings: Sequence[str] = (),
    again: bool = False,
    specifier: str = "",
) -> ChangePackage:
    """Return the edit that installs a package: with its dependencies if it is new, otherwise without."""
    old = imports.python.packages.get(name)
    replaced = [f"{old.site}/{relative}" for relative in old.libraries] if old else []
    libraries = (*brings, *replaced)
    return ChangePackage(
        name, version, libraries, "again" if again else "alone" if old else "install", specifier=specifier
    )


def own_package(imports: Imports, path: str) -> Owner | None:
    """Return the package of this environment that a file belongs to."""
    owner, python = owner_of(imports.machine, path), imports.python
    homes = map(imports.machine.fs.resolve, (*python.path, python.prefix))
    return owner if owner and owner.home in homes else None


def replace_package(
    imports: Imports, path: str, lacks: Sequence[Unbound], floor: Requirement | None = None
) -> Iterator[Remedy]:
    """Yield the remedies that replace a library of the environment that is too old."""
    owner = own_package(imports, path)
    if not owner or not catalog.is_cuda_library(path):
        return
    # nvJitLink names its symbols after the release that added them.
    suffixes = [re.search(r"_(1\d)_(\d+)$", each.symbol or "") for each in lacks]
    minor = dotted(max((tuple(map(int, match.groups())) for match in suffixes if match), default=None))
    if owner.manager == "conda":
        if minor:
            yield (ChangePackage(owner.name, minor, (path,), "conda"),)
        elif floor:
            lowest = dotted(floor.floor)
            yield (ChangePackage(owner.name, lowest, (path,), "conda", specifier=floor.specifier),)
        return
    requirements = requirements_on(imports, owner.name)
    if floor and all(each.allows(f"{floor.floor[0]}.999") for each in requirements):
        yield (install(imports, owner.name, f"{floor.floor[0]}.999", specifier=floor.specifier),)
        return
    needs = [requirements[0]._replace(specifier=f">={minor}")] if requirements and minor else []
    version = pinned_version([*requirements, *needs, *filter(None, [floor])])
    if not version and minor and all(requirement.allows(f"{minor}.999") for requirement in requirements):
        version = f"{minor}.*"
    if version and version != owner.version:
        yield (install(imports, owner.name, version),)


def add_packages(
    imports: Imports, failures: Sequence[FailedSearch], *, only_required: bool
) -> Iterator[Remedy]:
    """Yield the remedies that install the libraries that the environment lacks, the most fitting first."""
    wanted = {failure.search.name: cuda_major(imports, failure) for failure in failures}
    wheels = {name: wheel for name, major in wanted.items() if (wheel := catalog.wheel_of(name, major))}
    site = imports.python.site
    places = {name: f"{site}/{directory}/{name}" for name, (_, directory) in wheels.items()}
    are_required = len(wheels) == len(wanted) and all(requirements_on(imports, x) for x, _ in wheels.values())
    if only_required and not are_required:
        return
    from_conda = () if are_required else _from_conda(imports, wanted)
    yield from filter(None, [from_conda])
    if len(wheels) == len(wanted) and not any(_would_overwrite(imports, x) for x, _ in wheels.values()):
        paths = [PrependPathEntry("LD_LIBRARY_PATH", os.path.dirname(each)) for each in places.values()]
        for installs in (
            _by_extra(imports, failures, wanted, places),
            _by_name(imports, failures, wanted, places),
        ):
            yield from (installs, (*installs, *paths)) if installs else ()


def _would_overwrite(imports: Imports, wheel: str) -> bool:
    """Return whether another major's wheel is installed in the same directory, as those for 11 and 12 are."""
    family, others = wheel.rpartition("-cu")[0], imports.packages.keys() - {wheel}
    return wheel[-2:].isdigit() and any(re.fullmatch(rf"{family}-cu\d+", name) for name in others)


def _from_conda(imports: Imports, wanted: dict[str, int]) -> Remedy:
    """Return conda's packages, which its Python finds with no variable set."""
    prefix, majors = imports.python.prefix, set(wanted.values())
    records = imports.machine.fs.names(f"{prefix}/conda-meta")
    present = [int(match[1]) for x in records if (match := re.match(r"cuda-version-(\d+)", x))]
    names = {name: catalog.conda_runtime(name, major) for name, major in wanted.items()}
    if not is_conda(imports.python) or len({*majors, *present}) > 1 or not all(names.values()):
        return ()
    libraries: dict[str, list[str]] = {}
    for name, package in names.items():
        libraries.setdefault(package, []).append(f"{prefix}/lib/{name}")
    # cuDNN's major is not CUDA's.
    series = {names[x]: x.rpartition(".")[2] for x in wanted if not catalog.comes_with_toolkit(x)}
    changes = [ChangePackage(x, series.get(x, "*"), tuple(paths), "conda") for x, paths in libraries.items()]
    return (*changes, *(() if present else [ChangePackage("cuda-version", str(min(majors)), (), "conda")]))


def extras_with(imports: Imports, package: Package, wanted: Mapping[str, int]) -> tuple[str, ...]:
    """Return the extras of a package that together install these libraries, each of its CUDA major."""
    supplies = {
        extra: {name for name, major in wanted.items() if any(_brings(*x, name, major) for x in requirements)}
        for extra, requirements in nvidia_extras(imports.python, package).items()
    }
    chosen, missing = [], set(wanted)
    for extra in sorted(supplies, key=lambda each: -len(supplies[each])):
        if missing & supplies[extra]:
            chosen.append(extra)
            missing -= supplies[extra]
    return () if missing else tuple(sorted(chosen))


def _brings(requirement: Requirement, extras: set[str], name: str, major: int) -> bool:
    """Return whether the newest wheel that a requirement allows has a library."""
    library, wheel, series = (
        catalog.library_of(name),
        catalog.wheel_of(name, major),
        catalog.wheel_series(name, major),
    )
    if not (library and wheel and series):
        return False
    if requirement.name == "cuda-toolkit":
        is_named = library.comes_with == "toolkit" and {library.packages.pip, "all"} & extras
        return bool(is_named) and requirement.floor[:1] == (major,)
    later = (
        number for number, majors in library.in_wheels.items() if major in majors and number > int(series)
    )
    is_in_series = requirement.floor[:1] == (int(series),) or requirement.allows(f"{series}.999")
    return (
        requirement.name == wheel[0]
        and is_in_series
        and not any(requirement.allows(f"{x}.999") for x in later)
    )


def _by_extra(
    imports: Imports, failures: Sequence[FailedSearch], wanted: dict[str, int], places: dict[str, str]
) -> Remedy:
    """Return the package's own extras for NVIDIA's wheels, unless they could replace what another pins."""
    users = {failure.outcome.package for failure in failures}
    package = imports.packages.get(users.pop() or "") if len(users) == 1 else None
    if not (package and (extras := extras_with(imports, package, wanted))):
        return ()
    pinning = {each.by.name for each in imports.requirements if "=" in each.specifier}
    if any(name != package.name and not name.startswith(("nvidia-", "cuda-")) for name in pinning):
        return ()
    return (ChangePackage(package.name, package.version, tuple(places.values()), extras=extras),)


def _by_name(
    imports: Imports, failures: Sequence[FailedSearch], wanted: dict[str, int], places: dict[str, str]
) -> Remedy:
    sonames = dict[tuple[str, str], list[str]]()
    for soname, major in wanted.items():
        wheel, series = catalog.wheel_of(soname, major), catalog.wheel_series(soname, major)
        if not (wheel and series) or imports.machine.fs.exists(places[soname]):
            return ()
        sonames.setdefault((wheel[0], series), []).append(soname)
    users = filter(None, (imports.packages.get(failure.outcome.package or "") for failure in failures))
    stated = [each for user in set(users) for each in requirements_under_any_extra(imports.python, user)]
    installs = []
    for (name, series), own in sonames.items():
        present, brings = imports.packages.get(name), [places[each] for each in own]
        if present and not present.version.startswith(f"{series}."):
            return ()  # something else relies on the series that is there
        exact = [each for each in stated if each.name == name and each.specifier.startswith("==")]
        version = present.version if present else pinned_version([*requirements_on(imports, name), *exact])
        installs.append(install(imports, name, version or f"{series}.*", brings=brings, again=bool(present)))
    return tuple(installs)


def cuda_major(imports: Imports | None, failure: FailedSearch) -> int:
    """Return the CUDA major of a library. If its SONAME serves two, its requester or package decides."""
    outcome, search = failure
    for name in search.name, *search.requester.needed:
        if len(majors := catalog.majors(name)) == 1:
            return min(majors)
    release = imports and (imports.built_for(outcome.package) or imports.built_for("torch"))
    return numbers(release or "12")[0]


def leftover_wheels(imports: Imports, old: int) -> list[str]:
    """Return the toolkit wheels of a major that torch no longer uses, unless a package or nvcc needs them.

    Upgrading torch leaves them installed, and torch prefers them if a SONAME serves both majors, as
    cuSPARSE's does.
    """
    follow_torch = {"torch", "bitsandbytes", *(each.name for each in imports.built_against_torch)}
    others = {*imports.cuda_libraries, *(run.package for run in imports.runs)} - follow_torch
    if any(numbers(imports.built_for(name) or "")[:1] == (old,) for name in others):
        return []
    if (nvcc := imports.packages.get("nvidia-cuda-nvcc")) and numbers(nvcc.version)[:1] == (old,):
        return []
    shared = (each for each in catalog.LIBRARIES if each.comes_with == "toolkit" and each.wheel)
    wheels = (catalog.wheel_of(f"lib{each.stem}.so", old) for each in shared)
    return list(dict.fromkeys(wheel[0] for wheel in wheels if wheel and wheel[0] in imports.packages))
