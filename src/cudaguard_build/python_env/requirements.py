"""Installed packages' requirements on torch and NVIDIA's wheels. `packaging` is imported only if needed."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..dist_info import canonical
from ..machine.versions import Version, numbers
from .distributions import Package
from .environment import Environment

_NVIDIA_WHEEL = re.compile(r"nvidia[-_]|cuda[-_]toolkit", re.IGNORECASE)
_EXTRA = re.compile(r"""extra *== *["']([\w.-]+)""")


class Requirement(NamedTuple):
    by: Package
    name: str
    specifier: str

    def allows(self, version: str) -> bool:
        return allows(self.specifier, version, if_invalid=True)

    @property
    def floor(self) -> Version:
        """The lowest version that it allows, or nothing."""
        return numbers("".join(re.findall(r"[=>~]=([\d.]+)", self.specifier)[:1]))

    def __str__(self) -> str:
        return f"{self.by.name} {self.by.version} requires {self.name}{self.specifier}"


def allows(specifier: str, version: str, *, if_invalid: bool) -> bool:
    from packaging.specifiers import SpecifierSet

    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except ValueError:
        return if_invalid


def active_requirements(python: Environment, packages: Mapping[str, Package]) -> list[Requirement]:
    """Return what each package requires of NVIDIA's wheels, with the extras that others ask it for."""
    pending = [(package, "") for package in packages.values()]
    seen = set(pending)
    requirements = []
    for package, extra in pending:
        for requirement, extras in _requirements(python, package, extra):
            requirements.append(requirement)
            wanted = {(packages[requirement.name], x) for x in extras if requirement.name in packages} - seen
            seen |= wanted
            pending += sorted(wanted, key=lambda pair: pair[1])
    return list(dict.fromkeys(requirements))


def requirements_under_any_extra(python: Environment, package: Package) -> list[Requirement]:
    extras = dict.fromkeys(_EXTRA.findall(" ".join(package.requires)))
    return [each for extra in ("", *extras) for each, _ in _requirements(python, package, extra)]


def nvidia_extras(python: Environment, package: Package) -> dict[str, list[tuple[Requirement, set[str]]]]:
    """Return each extra that adds nothing but NVIDIA's wheels, with its requirements and their own extras."""
    others = " ".join(line for line in package.requires if not _NVIDIA_WHEEL.match(line))
    names = set(_EXTRA.findall(" ".join(package.requires))) - set(_EXTRA.findall(others))
    return {name: list(_requirements(python, package, name)) for name in sorted(names)}


def requirements_for(python: Environment, package: Package, name: str) -> list[Requirement]:
    """Return what a package requires of another, without any extra."""
    named = re.compile(rf"{name.replace('-', '[-_.]')}(?![\w.-])", re.IGNORECASE)
    return [requirement for requirement, _ in _requirements(python, package, "", named)]


def _requirements(
    python: Environment, package: Package, extra: str, wanted: re.Pattern[str] = _NVIDIA_WHEEL
) -> Iterator[tuple[Requirement, set[str]]]:
    for line in filter(wanted.match, package.requires):
        named = _EXTRA.findall(line)
        if canonical(extra) not in (map(canonical, named) if named else [""]):
            continue
        from packaging import requirements

        with contextlib.suppress(ValueError):
            parsed = requirements.Requirement(line)
            if not parsed.marker or parsed.marker.evaluate(_marker_values(python, extra)):
                yield Requirement(package, canonical(parsed.name), str(parsed.specifier)), parsed.extras


def marker_holds(python: Environment, marker: str) -> bool:
    """Return whether an environment marker is empty or true."""
    from packaging.markers import Marker

    try:
        return not marker or Marker(marker).evaluate(_marker_values(python, ""))
    except (ValueError, KeyError):
        return False


def _marker_values(python: Environment, extra: str) -> dict[str, str]:
    full = ".".join(map(str, python.version))
    return {"python_version": full.rpartition(".")[0], "python_full_version": full, "extra": extra}


def pinned_version(requirements: Iterable[Requirement]) -> str | None:
    """Return the newest version that one requirement names and all of them allow."""
    requirements = list(requirements)
    named = {x for each in requirements for x in re.findall(r"[=>~]=(\d+(?:\.\d+){2,})", each.specifier)}
    allowed = [version for version in named if all(each.allows(version) for each in requirements)]
    return max(allowed, key=lambda version: tuple(map(int, version.split("."))), default=None)
