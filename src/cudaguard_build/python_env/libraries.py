"""The shared libraries of an environment's packages: extension modules, and those that are opened by path."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..coverage import Item
from ..machine.machine import Machine
from .distributions import Package
from .environment import Environment

_MAX_ENTRIES = 50_000  # per directory of the import path that no RECORD describes
# A source tree on the import path has these, and nobody imports from them.
_BUILD_DIRS = ("build", "_build", "_skbuild", "dist", "out", "target", "lib", "venv", "__pycache__")
_FOR_ONE_PYTHON = re.compile(r"\.cpython-|\.cp3\d+t?-win")


class InstalledLibrary(NamedTuple):
    directory: str  # of the import path
    relative: str
    package: str | None
    is_importable: bool  # by its name; only a PyInit function makes it a module

    @property
    def path(self) -> str:
        return f"{self.directory}/{self.relative}"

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
    found: dict[str, InstalledLibrary] = {}
    homes: dict[str, str | None] = {}
    for directory in python.path:
        packages = [package for package in python.packages.values() if package.site == directory]
        files = {name: package.name for package in packages for name in package.libraries}
        for relative in *files, *_undescribed(python.machine, directory, packages, skipped):
            stem, dot, ending = relative.partition(".")
            is_importable = dot + ending in endings and all(map(str.isidentifier, stem.split("/")))
            library = InstalledLibrary(directory, relative, files.get(relative), is_importable)
            if library.top not in homes:
                homes[library.top] = python.locate(f"{library.top}/__init__.py")
            first = homes[library.top]
            is_hidden = first and not first.startswith(f"{directory}/{library.top}/") and "/" in relative
            is_for_this_python = is_importable or python.suffix in relative
            if not is_hidden and (is_for_this_python or not _FOR_ONE_PYTHON.search(relative)):
                found.setdefault(library.module if is_importable else relative, library)
    return list(found.values())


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
