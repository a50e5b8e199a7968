"""Finds where a CMake project or its user has set a flag."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ..cmake_values import is_on
from ..local_files import read_text
from .build_dir import BuildDir
from .list_files import list_files
from .module_dump import ModuleDump

_CONDITION = re.compile(r"\s*(if|elseif|else|endif)\s*\((.*)", re.IGNORECASE)
_MAX_LINES = 3


class Line(NamedTuple):
    """A line of the project's CMake code."""

    place: str  # such as ggml/CMakeLists.txt:12
    options: tuple[str, ...]  # the enabled options that the enclosing if() blocks test, innermost first


class Origins:
    def __init__(self, directory: BuildDir, declared: ModuleDump) -> None:
        self.directory = directory
        self._declared = declared

    def variables(self, text: str) -> list[str]:
        """Return the cache entries that hold a flag or a program, without those of other build types."""
        used = self.directory.value("CMAKE_BUILD_TYPE").upper()
        unused = tuple(x for x in ("DEBUG", "RELEASE", "RELWITHDEBINFO", "MINSIZEREL") if x != used)
        return [
            name
            for name, (kind, value) in self.directory.cache.items()
            if kind not in ("INTERNAL", "STATIC") and re.search(as_a_word(text), value)
            if "Multi" in self.directory.generator or not name.endswith(unused)
        ]

    def lines(self, pattern: str) -> list[Line]:
        """Return the first lines of the project's code that match a pattern."""
        found = (line for path, text in self._files.items() for line in self._lines(path, text, pattern))
        return list(islice(found, _MAX_LINES))

    def target_property(self, target: str, name: str) -> str:
        return self._declared.get(target, name)

    @cached_property
    def _files(self) -> dict[str, str]:
        paths = (path for path, is_own in list_files(self.directory, self._declared).items() if is_own)
        return {path: read_text(path) for path in (f"{self.directory.source}/CMakeLists.txt", *paths)}

    def _lines(self, path: str, text: str, pattern: str) -> Iterator[Line]:
        conditions: list[str] = []
        for number, line in enumerate(text.splitlines() if re.search(pattern, text) else (), 1):
            if match := _CONDITION.match(line):
                keyword = match[1].lower()
                conditions = conditions if keyword == "if" else conditions[:-1]
                conditions += [] if keyword == "endif" else [match[2]]
            elif re.search(pattern, line.partition("#")[0]) and not self._is_switched_off(conditions):
                names = re.findall(r"(?<!NOT )\b\w+", " ".join(reversed(conditions)))
                options = (x for x in names if self._is_option(x) and is_on(self.directory.value(x)))
                yield Line(f"{os.path.relpath(path, self.directory.source)}:{number}", tuple(options))

    def _is_option(self, name: str) -> bool:
        return name in self.directory.cache and self.directory.cache[name].type in ("BOOL", "UNINITIALIZED")

    def _is_switched_off(self, conditions: list[str]) -> bool:
        names = [each.strip(" )") for each in conditions]
        is_off = (self._is_option(each) and not is_on(self.directory.value(each)) for each in names)
        return any(is_off) or bool({"WIN32", "MSVC", "MINGW", "APPLE"}.intersection(names))


def as_a_word(text: str) -> str:
    """Return a pattern for a flag, or an option with its value, that is not part of a longer one."""
    words = r"[\s;=]+".join(map(re.escape, text.split()))
    return rf"(?<![\w-]){words}(?![\w=+-])"
