"""Infers from a package's Python code how it loads its libraries. The code is read, never run."""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from .. import catalog
from ..machine.machine import Machine
from .import_trace import parse

_NAMES_NVIDIAS_WHEELS = re.compile(rb"""["'/]nvidia["'/.]|(import|from) nvidia\b|load_nvidia_|preload""")
_VARIABLE_OR_PATH = re.compile(rb"""["']([A-Z][A-Z0-9_]+|(?:[A-Z]:|~)?[/\\][^"'{\n]{3,200})["'{]""")


@dataclass(frozen=True)
class Usage:
    at_import: bool = False  # importing its package always imports it
    plainly: bool = False  # some module imports it unconditionally


class PackageCode:
    """The code of the top-level packages `tops`, in one directory of the import path."""

    def __init__(self, machine: Machine, directory: str, *tops: str) -> None:
        self._machine, self._directory, self._tops = machine, directory, tops
        self._imports: dict[str, bool] = {}

    @cached_property
    def _paths(self) -> list[str]:
        tops = (f"{self._directory}/{top}" for top in self._tops if top.isidentifier())
        levels = (level for top in tops for level in self._machine.fs.walk(top))
        paths = (f"{parent}/{name}" for parent, _, names in levels for name in names if name.endswith(".py"))
        return list(map(os.path.normpath, paths))

    @cached_property
    def _loading_code(self) -> bytes:
        loads = re.compile(self._machine.platform.opens_a_library + b"|dlopen")
        return b"\n".join(filter(loads.search, map(self._machine.fs.read_bytes, self._paths)))

    @property
    def opens_libraries(self) -> bool:
        return bool(self._loading_code)

    def mentions(self, word: str) -> bool:
        """Return whether its loading code contains a word."""
        return bool(re.search(rb"\b%s\b" % word.encode(), self._loading_code))

    def may_preload(self, name: str) -> bool:
        """Return whether its loading code names this CUDA library, NVIDIA's wheels, or a preload."""
        stem = re.escape(os.fsencode(catalog.stem(name)))
        code = self._loading_code
        return bool(_NAMES_NVIDIAS_WHEELS.search(code) or re.search(rb"""(lib|["'])%s\b""" % stem, code))

    def named_directories(self, env: Mapping[str, str]) -> list[str]:
        """Return the absolute paths in its loading code, and in the environment variables named there."""
        words = map(os.fsdecode, _VARIABLE_OR_PATH.findall(self._loading_code))
        paths = (path for word in words for path in env.get(word, os.path.expanduser(word)).split(os.pathsep))
        return list(dict.fromkeys(filter(os.path.isabs, paths)))

    def may_import(self, top: str) -> bool:
        if top not in self._imports:
            statement = re.compile(rb"(?m)^\s*(import|from) %s\b" % re.escape(os.fsencode(top)))
            self._imports[top] = any(map(statement.search, map(self._machine.fs.read_bytes, self._paths)))
        return self._imports[top]

    def usage(self, module: str) -> Usage:
        *parents, name = module.split(".")
        packages = ("/".join(parents[: n + 1]) for n in range(len(parents)))
        run_first = {os.path.normpath(f"{self._directory}/{each}/__init__.py") for each in packages}
        users = [path for path in self._paths if _imports_plainly(name, self._machine.fs.read_bytes(path))]
        return Usage(at_import=not run_first.isdisjoint(users), plainly=bool(users))


def _imports_plainly(name: str, source: bytes) -> bool:
    """Return whether a module imports another outside any function, condition or `try`."""
    if name.encode() not in source:
        return False
    return any(each.rpartition(".")[2] == name for each in _imported(parse(source).body))


def _imported(statements: list[ast.stmt]) -> Iterator[str]:
    for node in statements:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield getattr(node, "module", None) or ""
            yield from (alias.name for alias in node.names)
