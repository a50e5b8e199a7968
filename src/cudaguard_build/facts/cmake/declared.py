"""What CudaGuard.cmake writes down during a configure: rows of three fields, in hexadecimal."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...host import read_text
from .folder import Entry

_WORD = re.compile(r"[^;,<>$\s]+")
# CMake brackets items that were added from another folder with an address, which differs on each run.
_DIRECTORY_ID = re.compile(r"::@(\([^)]*\))?")
_PASSES_OBJECTS_ON = ("STATIC_LIBRARY", "OBJECT_LIBRARY", "INTERFACE_LIBRARY")


@dataclass(frozen=True)
class Declared:
    """Properties by target, and variables by `/` and the source folder."""

    properties: Mapping[str, Mapping[str, str]]

    def get(self, owner: str, name: str) -> str:
        return self.properties.get(owner, {}).get(name, "")

    def named_by(self, target: str) -> frozenset[str]:
        """What a target links by its own choice, or by that of the static code that it takes in."""
        names: set[str] = set()
        pending = [(target, "LINK_LIBRARIES"), (target, "ALIASED")]
        while pending:
            for word in _WORD.findall(self.get(*pending.pop())):
                name = word if word in self.properties else re.sub(r"^[A-Z_01]*:(?!:)|^:", "", word)
                if name not in names and self.get(name, "TYPE") in _PASSES_OBJECTS_ON:
                    pending += [
                        (name, key) for key in ("LINK_LIBRARIES", "INTERFACE_LINK_LIBRARIES", "ALIASED")
                    ]
                names.add(name)
        return frozenset(names)

    def first_difference(self, other: "Declared") -> str | None:
        for owner in sorted({*self.properties, *other.properties}):
            for name in sorted({*self.properties.get(owner, ()), *other.properties.get(owner, ())}):
                if _distinct_words(self.get(owner, name)) != _distinct_words(other.get(owner, name)):
                    return f"{name} of {owner.removeprefix('/')}"
        return None


def read_declared(path: str) -> Declared:
    properties: dict[str, dict[str, str]] = {}
    for owner, name, value in _rows(path):
        properties.setdefault(owner, {})[name] = _DIRECTORY_ID.sub("", value)
    return Declared(properties)


def read_cache_rows(path: str) -> dict[str, Entry]:
    return {name: Entry(kind, value) for name, kind, value in _rows(path)}


def _rows(path: str) -> Iterator[list[str]]:
    for line in read_text(path, 1 << 30).splitlines():
        yield [os.fsdecode(bytes.fromhex(field)) for field in line.split(" ")]


def _distinct_words(value: str) -> list[str]:
    """Projects that append to a cached variable repeat their flags on each configure."""
    return list(dict.fromkeys(re.findall(r"[^;\s]+", value)))
