"""What the installed packages ask of torch and NVIDIA's wheels. `packaging` is imported only where needed."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..dist_info import canonical
from ..machine.versions import Version, numbers
from .distributions import Package
from .environment import Environment

_OF_NVIDIA = re.compile(r"nvidia[-_]|cuda[-_]toolkit", re.IGNORECASE)


class Requirement(NamedTuple):
    by: Package
    name: str
    specifier: str

    def allows(self, version: str) -> bool:
        from packaging.specifiers import SpecifierSet

        try:
            return SpecifierSet(self.specifier).contains(version, prereleases=True)
        except ValueError:
            return True

    @property
    def floor(self) -> Version:
        """The lowest version that it allows, or nothing."""
        return numbers("".join(re.findall(r"[=>~]=([\d.]+)", self.specifier)[:1]))

    def __str__(self) -> str:
        return f"{self.by.name} {self.by.version} requires {self.name}{self.specifier}"


def _named(name: str) -> re.Pattern[str]:
    return re.compile(rf"{name.replace('-', '[-_.]')}(?![\w.-])", re.IGNORECASE)


def active_requirements(python: Environment, packages: Mapping[str, Package]) -> list[Requirement]:
    """Return what each package requires of NVIDIA's wheels, with the extras that others ask it for."""
    pending = [(package, "") for package in packages.values()]
    seen = set(pending)
    requirements = []
    for package, extra in pending:
        for requirement, extras in _requirements(python, package, extra):
            requirements.append(requirement)
            wanted = {
                (packages[requirement.name], each) for each in extras if requirement.name in packages
            } - seen
            seen |= wanted
            pending += sorted(wanted, key=lambda pair: pair[1])
    return list(dict.fromkeys(requirements))


def requirements_under_any_extra(python: Environment, package: Package) -> list[Requirement]:
    extras = dict.fromkeys(re.findall(r"""extra *== *["']([\w.-]+)""", " ".join(package.requires)))
    return [
        requirement for extra in ("", *extras) for requirement, _ in _requirements(python, package, extra)
    ]


def requirements_for(python: Environment, package: Package, name: str) -> list[Requirement]:
    """Return what a package requires of another, without any extra."""
    return [requirement for requirement, _ in _requirements(python, package, "", _named(name))]


def _requirements(
    python: Environment, package: Package, extra: str, wanted: re.Pattern[str] = _OF_NVIDIA
) -> Iterator[tuple[Requirement, set[str]]]:
    for line in filter(wanted.match, package.requires):
        named = re.findall(r"""extra *== *["']([\w.-]+)""", line)
        if canonical(extra) not in (map(canonical, named) if named else [""]):
            continue
        from packaging import requirements

        full = ".".join(map(str, python.version))
        target = {"python_version": full.rpartition(".")[0], "python_full_version": full, "extra": extra}
        with contextlib.suppress(ValueError):
            parsed = requirements.Requirement(line)
            if not parsed.marker or parsed.marker.evaluate(target):
                yield (
                    Requirement(package, canonical(parsed.name), str(parsed.specifier)),
                    parsed.extras,
                )


def pinned_version(requirements: Iterable[Requirement]) -> str | None:
    """Return the newest version that one requirement names and all of them allow."""
    requirements = list(requirements)
    named = {
        each
        for requirement in requirements
        for each in re.findall(r"[=>~]=(\d+(?:\.\d+){2,})", requirement.specifier)
    }
    allowed = [
        version for version in named if all(requirement.allows(version) for requirement in requirements)
    ]
    return max(allowed, key=lambda version: tuple(map(int, version.split("."))), default=None)
