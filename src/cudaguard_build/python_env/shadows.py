"""The directories that come before an environment's own packages: PYTHONPATH's, and the user site."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..edits import DropPathEntry, SetVariable
from .distributions import Package
from .environment import Environment


class Shadow(NamedTuple):
    directory: str
    entries: tuple[str, ...]  # as PYTHONPATH spells it; none for the user site
    hidden: Sequence[Package]  # the distributions that would be imported without it
    only_there: Sequence[str]  # the distributions and modules that no other directory has

    @property
    def title(self) -> str:
        return f"{self.directory}, {'on PYTHONPATH' if self.entries else 'the user site'},"

    @property
    def removal(self) -> tuple[DropPathEntry | SetVariable, ...]:
        drops = (DropPathEntry("PYTHONPATH", each, tuple(self.only_there)) for each in self.entries)
        return tuple(drops) or (SetVariable("PYTHONNOUSERSITE", "1"),)


def find_shadows(python: Environment) -> list[Shadow]:
    """Return those of the directories that hide an installed distribution, in the order of the path."""
    shadows = []
    for directory, entries in _early_directories(python).items():
        shadow = Shadow(directory, entries, (), ())
        without = python.on(python.machine.after(shadow.removal))
        if directory in python.path and len(without.path) < len(python.path):
            hidden = [each for each in without.packages.values() if _hides(python, directory, each)]
            only_there = sorted(_only_there(python, without, directory)) if hidden else []
            shadows += [Shadow(directory, entries, hidden, only_there)] if hidden else []
    return shadows


def is_beyond_installers(python: Environment, name: str) -> bool:
    """Return whether Python would go on importing another copy of a package after it is installed."""
    package = python.packages.get(name)
    if package and package.site != python.user_site and package.site in _early_directories(python):
        return True
    return any(each.name == name for shadow in find_shadows(python) for each in shadow.hidden)


def _early_directories(python: Environment) -> dict[str, tuple[str, ...]]:
    """Return each of the directories as the import path spells it, with its entries in PYTHONPATH."""
    machine, real = python.machine, python.machine.fs.resolve
    entries = [each for each in machine.entries("PYTHONPATH") if each]
    sites, early = set(map(real, python.sites)), dict[str, tuple[str, ...]]()
    for directory in python.path:
        own = tuple(dict.fromkeys(x for x in entries if real(machine.absolute(x)) == real(directory)))
        if directory == python.user_site or (own and real(directory) not in sites):
            early[directory] = own
    return early


def _hides(python: Environment, directory: str, package: Package) -> bool:
    """Return whether a directory has another copy of a distribution, installed or as a source tree."""
    if python.packages.get(package.name, package).site == directory:
        return True
    # NVIDIA's wheels share one top-level directory.
    tops = (
        each for each in package.top_level - {"nvidia"} if each.isidentifier() and not package.is_editable
    )
    paths = (f"{top}/__init__.py" for top in tops)
    return any(python.locate(each) == f"{directory}/{each}" for each in paths)


def _only_there(python: Environment, without: Environment, directory: str) -> Iterator[str]:
    installed = [each for each in python.packages.values() if each.site == directory]
    yield from (each.name for each in installed if each.name not in without.packages)
    described = frozenset[str]().union(*(each.top_level for each in installed))
    for name in set(python.machine.fs.names(directory)) - described:
        code = name if name.endswith((".py", ".so", ".pyd")) else f"{name}/__init__.py"
        if python.machine.fs.exists(f"{directory}/{code}") and not without.locate(code):
            yield name.partition(".")[0]
