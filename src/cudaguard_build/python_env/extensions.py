"""The extension modules of an environment, and how the Python code around each one imports it."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from functools import cached_property

from .. import catalog
from ..coverage import Item
from ..host import read_bytes
from ..records import record
from .environment import Environment

_MOST_ENTRIES = 50_000  # per folder of the import path that no RECORD describes
# A source tree on the import path has these, and nobody imports from them.
_BUILD_FOLDERS = ("build", "_build", "_skbuild", "dist", "out", "target", "lib", "venv", "__pycache__")
_LOADS_LIBRARIES = re.compile(catalog.OPENS_A_LIBRARY + b"|dlopen")
_IMPORTS_TORCH = re.compile(catalog.IMPORTS_TORCH)


@record(frozen=True)
class Usage:
    at_import: bool = False  # importing its package imports it, with no way round
    plainly: bool = False  # some module imports it so
    lazily: bool = False  # inside a function or a condition
    guarded: bool = False  # inside a try


@record(frozen=True)
class Extension:
    folder: str  # of the import path
    relative: str
    package: str | None

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.relative}"

    @property
    def module(self) -> str:
        return self.relative.partition(".")[0].replace("/", ".")

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2]

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        walk = os.walk(f"{self.folder}/{self.top}")
        paths = (f"{parent}/{name}" for parent, _, names in walk for name in names if name.endswith(".py"))
        return {path: read_bytes(path) for path in paths}

    @property
    def _run_first(self) -> list[str]:
        parts = self.module.split(".")
        return [f"{self.folder}/{'/'.join(parts[:depth])}/__init__.py" for depth in range(1, len(parts))]

    @property
    def may_preload(self) -> bool:
        return any(map(_LOADS_LIBRARIES.search, self._sources.values()))

    @property
    def may_import_torch(self) -> bool:
        return any(map(_IMPORTS_TORCH.search, self._sources.values()))

    @cached_property
    def usage(self) -> Usage:
        seen: set[tuple[str, bool]] = set()
        for path, source in self._sources.items():
            if self.name.encode() in source:
                seen |= {(context, path in self._run_first) for context in _imports_of(self.name, source)}
        contexts = {context for context, _ in seen}
        return Usage(("plain", True) in seen, "plain" in contexts, "lazy" in contexts, "guarded" in contexts)


def _imports_of(name: str, source: bytes) -> Iterator[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pending: list[tuple[ast.AST, str]] = [(ast.parse(source), "plain")]
    except (SyntaxError, ValueError, RecursionError):
        return
    for node, context in pending:
        if isinstance(node, ast.Import | ast.ImportFrom):
            named = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            if any(each.rpartition(".")[2] == name for each in named):
                yield context
        elif isinstance(node, ast.Constant) and str(node.value).rpartition(".")[2] == name:
            yield "guarded" if context == "guarded" else "lazy"  # as importlib would be given it
        if isinstance(node, ast.Try | ast.With):
            context = "guarded"
        elif context == "plain" and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.If):
            context = "lazy"
        pending += [(child, context) for child in ast.iter_child_nodes(node)]


def find_extensions(python: Environment, skipped: list[Item]) -> list[Extension]:
    """Return the files that this interpreter could import by name, but not of a hidden package."""
    endings = (python.suffix, ".abi3.so", ".so")
    found: dict[str, Extension] = {}
    for folder in python.path:
        packages = [package for package in python.packages.values() if package.site == folder]
        files = {name: package.name for package in packages for name in package.libraries}
        described = frozenset().union(*(package.top_level for package in packages))
        for relative in *files, *_undescribed(folder, described, skipped):
            stem, dot, ending = relative.partition(".")
            if dot + ending in endings and all(map(str.isidentifier, stem.split("/"))):
                extension = Extension(folder, relative, files.get(relative))
                first = python.locate(f"{extension.top}/__init__.py")
                if not first or first.startswith(f"{folder}/{extension.top}/") or "/" not in relative:
                    found.setdefault(extension.module, extension)
    return list(found.values())


def _undescribed(folder: str, described: frozenset[str], skipped: list[Item]) -> Iterator[str]:
    pending, budget = [""], _MOST_ENTRIES
    for relative in pending:
        try:
            entries = sorted(os.scandir(f"{folder}/{relative}"), key=lambda entry: entry.name)
        except OSError as error:
            skipped.append(
                Item("load", "file", f"{folder}/{relative}", f"it cannot be read: {error.strerror}")
            )
            continue
        if (budget := budget - len(entries)) < 0:
            reason = f"it has over {_MOST_ENTRIES} entries, and was not read whole"
            skipped.append(Item("load", "file", folder, reason))
            return
        for entry in entries:
            if not relative and entry.name in described:
                continue
            if entry.name.endswith(".so"):
                yield relative + entry.name
            elif entry.name.isidentifier() and os.path.isdir(entry.path) and relative.count("/") < 12:
                is_package = entry.name not in _BUILD_FOLDERS or os.path.exists(f"{entry.path}/__init__.py")
                pending += [f"{relative}{entry.name}/"] if is_package else []
