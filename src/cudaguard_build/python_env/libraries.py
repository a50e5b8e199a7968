"""The shared libraries of an environment's packages: extension modules, and those that are opened by path."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..coverage import Item
from ..machine.machine import Machine
from .distributions import Package
from .editables import Editable
from .environment import Environment
from .overwritten import last_writer

_MAX_ENTRIES = 50_000  # per directory of the import path that no RECORD describes
# A source tree on the import path has these, and nobody imports from them.
_BUILD_DIRS = ("build", "_build", "_skbuild", "dist", "out", "target", "lib", "venv", "__pycache__")
_FOR_ONE_PYTHON = re.compile(r"\.cpython-|\.cp3\d+t?-win")


class InstalledLibrary(NamedTuple):
    directory: str  # of the import path
    relative: str
    package: str | None
    is_importable: bool  # by its name; only a PyInit function makes it a module
    location: str = ""  # if an editable install keeps it away from its package's code

    @property
    def path(self) -> str:
        return self.location or f"{self.directory}/{self.relative}"

    @property
    def file_name(self) -> str:
        return self.relative.rpartition("/")[2]

    @property
    def module(self) -> str:
        return self.relative.partition(".")[0].replace("/", ".")

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @property
    def owner(self) -> str:
        return self.package or self.top


def find_libraries(python: Environment, skipped: list[Item]) -> list[InstalledLibrary]:
    """Return the libraries that this interpreter can load, without shadowed or other Pythons' modules."""
    endings = (python.suffix, ".abi3.so", ".so", ".pyd")
    editable = {each.package.name for each in python.editables}
    found: dict[str, InstalledLibrary] = {}
    homes: dict[str, str | None] = {}
    in_hooks = (each for install in python.editables for each in _served_by_hook(python, install, skipped))
    for candidate in *_on_import_path(python, skipped), *in_hooks:
        relative, top = candidate.relative, candidate.top
        stem, dot, ending = relative.partition(".")
        is_importable = dot + ending in endings and all(map(str.isidentifier, stem.split("/")))
        library = candidate._replace(is_importable=is_importable)
        if top not in homes:
            homes[top] = python.locate(f"{top}/__init__.py")
        first = homes[top]
        if first and "/" in relative and not _is_in(first, f"{library.directory}/{top}"):
            if library.package not in editable or _editable_at(python, first) != library.package:
                continue
            if first.endswith(tail := f"/{top}/__init__.py"):
                library = library._replace(directory=first.removesuffix(tail), location=library.path)
        if is_importable or python.suffix in relative or not _FOR_ONE_PYTHON.search(relative):
            found.setdefault(library.module if is_importable else relative, library)
    return list(found.values())


def _on_import_path(python: Environment, skipped: list[Item]) -> Iterator[InstalledLibrary]:
    for directory in python.path:
        packages = [package for package in python.packages.values() if package.site == directory]
        owners: dict[str, list[Package]] = {}
        for package in packages:
            for relative in package.libraries:
                owners.setdefault(relative, []).append(package)
        for relative, own in owners.items():
            owner = (len(own) > 1 and last_writer(own, relative)) or own[-1]
            yield InstalledLibrary(directory, relative, owner.name, False)
        for relative in _undescribed(python.machine, directory, packages, skipped):
            yield InstalledLibrary(
                directory, relative, _editable_at(python, f"{directory}/{relative}"), False
            )


def _served_by_hook(
    python: Environment, install: Editable, skipped: list[Item]
) -> Iterator[InstalledLibrary]:
    machine = python.machine
    is_library = re.compile(f"{machine.platform.library_ending}$").search
    for name, place in install.places.items():
        if name.endswith(".py"):
            continue
        if machine.fs.is_dir(place):
            rests = [f"/{each}" for each in _undescribed(machine, place, (), skipped)]
        else:
            rests = [""] if is_library(name) else [python.suffix, ".abi3.so", ".so", ".pyd"]
        directory = place[: -len(name) - 1] if _is_named(place, name) else os.path.dirname(place)
        for rest in (each for each in rests if machine.fs.exists(place + each)):
            yield InstalledLibrary(directory, name + rest, install.package.name, False, place + rest)


def _editable_at(python: Environment, path: str) -> str | None:
    """Return the editable install that a file belongs to."""
    real, parent = python.machine.fs.resolve, os.path.dirname(path)
    for install in python.editables:
        # A link tree's files resolve to the project, so only the directory is resolved.
        spellings = path, os.path.join(real(parent), os.path.basename(path))
        for home in *install.directories, *install.places.values():
            if any(_is_in(each, home) or each.startswith(f"{home}.") for each in spellings):
                return install.package.name
    return None


def _is_in(path: str, directory: str) -> bool:
    return (os.path.normpath(path) + os.sep).startswith(os.path.normpath(directory) + os.sep)


def _is_named(place: str, name: str) -> bool:
    return place.replace(os.sep, "/").endswith(f"/{name}")


def _undescribed(
    machine: Machine, directory: str, packages: Sequence[Package], skipped: list[Item]
) -> Iterator[str]:
    """Yield the libraries below a directory of the import path that no RECORD describes."""

    def unreadable(error: OSError) -> None:
        skipped.append(Item("load", "file", error.filename, f"it cannot be read: {error.strerror}"))

    described = frozenset[str]().union(*(package.top_level for package in packages))
    is_library = re.compile(f"{machine.platform.library_ending}$").search
    pending, budget = [""], _MAX_ENTRIES
    for relative in pending:
        _, directories, files = next(machine.fs.walk(f"{directory}/{relative}", unreadable), ("", [], []))
        if (budget := budget - len(directories) - len(files)) < 0:
            reason = f"it has more than {_MAX_ENTRIES} entries and was only partly read"
            skipped.append(Item("load", "file", directory, reason))
            return
        yield from (relative + x for x in files if is_library(x) and (relative or x not in described))
        for name in (x for x in directories if x.isidentifier() and (relative or x not in described)):
            child = f"{relative}{name}/"
            is_package = name not in _BUILD_DIRS or machine.fs.exists(f"{directory}/{child}__init__.py")
            pending += [child] if is_package and relative.count("/") < 12 else []
