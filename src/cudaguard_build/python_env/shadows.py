"""The directories that come before an environment's own packages: PYTHONPATH's, and the user site."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..edits import DropPathEntry, SetVariable
from .distributions import Package, find_packages
from .environment import Environment


class Shadow(NamedTuple):
    directory: str
    entries: tuple[str, ...]  # as PYTHONPATH spells it; none for the user site
    hidden: Sequence[Package]  # the distributions that would be imported without it
    only_there: Sequence[str]  # the distributions and modules that the environment itself lacks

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
        # Another early directory may have a third copy, so compare with the environment without any.
        variables = {"PYTHONPATH": None, **({} if entries else {"PYTHONNOUSERSITE": "1"})}
        later = python.on(python.machine.changed(variables))
        own = find_packages(python.machine, [directory])[0]
        hidden = [x for x in later.packages.values() if x.name in own or _has_source_of(directory, x)]
        if hidden and directory not in later.path:
            shadows.append(Shadow(directory, entries, hidden, sorted(_only_there(later, directory, own))))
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


def _has_source_of(directory: str, package: Package) -> bool:
    tops = () if package.is_editable else package.top_level - {"nvidia"}  # which NVIDIA's wheels share
    return any(package.machine.fs.exists(f"{directory}/{x}/__init__.py") for x in tops if x.isidentifier())


def _only_there(later: Environment, directory: str, own: Mapping[str, Package]) -> Iterator[str]:
    yield from own.keys() - later.packages.keys()
    described = frozenset[str]().union(*(each.top_level for each in own.values()))
    for name in set(later.machine.fs.names(directory)) - described:
        code = name if name.endswith((".py", ".so", ".pyd")) else f"{name}/__init__.py"
        if later.machine.fs.exists(f"{directory}/{code}") and not later.locate(code):
            yield name.partition(".")[0]
