"""What CudaGuard.cmake writes down during a configure: rows of three fields."""

import re
from collections.abc import Iterator, Mapping

from ...host import read_text
from ...records import record
from .folder import Entry

_WORD = re.compile(r"[^;,<>$\s]+")
_OPERATOR = re.compile(r"^[A-Z_01]*:(?!:)")  # of a generator expression
_TRUE = ("1", "ON", "TRUE", "YES", "Y")
# CMake brackets items that were added from another folder with an address, which differs on each run.
_DIRECTORY_ID = re.compile(r"::@(\([^)]*\))?")
_PASSES_OBJECTS_ON = ("STATIC_LIBRARY", "OBJECT_LIBRARY", "INTERFACE_LIBRARY")


@record(frozen=True)
class Declared:
    """Properties by target, and variables by `/` and the source folder."""

    properties: Mapping[str, Mapping[str, str]]

    def get(self, owner: str, name: str) -> str:
        return self.properties.get(owner, {}).get(name, "")

    def named_by(self, target: str) -> frozenset[str]:
        """What a target links by its own choice, or by that of the static code that it takes in."""
        names: set[str] = set()
        pending = [self.get(target, "LINK_LIBRARIES")]
        while pending:
            for word in _WORD.findall(pending.pop()):
                name = _OPERATOR.sub("", word)
                name = self.get(name, "ALIASED_TARGET") or name
                if name not in names and self.get(name, "TYPE") in _PASSES_OBJECTS_ON:
                    pending += [self.get(name, "LINK_LIBRARIES"), self.get(name, "INTERFACE_LINK_LIBRARIES")]
                names.add(name)
        return frozenset(names)

    def is_excluded_from_all(self, target: str) -> bool:
        if own := self.get(target, "EXCLUDE_FROM_ALL"):
            return own.upper() in _TRUE
        folder, seen = self.get(target, "FOLDER"), set()
        while folder and folder not in seen:
            if self.get(f"/{folder}", "EXCLUDE_FROM_ALL").upper() in _TRUE:
                return True
            seen.add(folder)
            folder = self.get(f"/{folder}", "PARENT_DIRECTORY")
        return False

    def first_difference(self, other: "Declared") -> str | None:
        for owner in sorted({*self.properties, *other.properties}):
            ours, theirs = self.properties.get(owner, {}), other.properties.get(owner, {})
            if ours == theirs or "UTILITY" in (ours.get("TYPE"), theirs.get("TYPE")):
                continue
            for name in {**ours, **theirs}:
                if _distinct_words(ours.get(name, "")) != _distinct_words(theirs.get(name, "")):
                    return f"{name} of {owner.removeprefix('/')}"
        return None


def read_declared(path: str) -> Declared:
    properties: dict[str, dict[str, str]] = {}
    for owner, name, value in _rows(path):
        if value:
            properties.setdefault(owner, {})[name] = _DIRECTORY_ID.sub("", value)
    return Declared(properties)


def read_cache_rows(path: str) -> dict[str, Entry]:
    return {name: Entry(kind, value) for name, kind, value in _rows(path)}


def _rows(path: str) -> Iterator[list[str]]:
    for row in read_text(path, 1 << 30).split("\x1e")[:-1]:
        yield row.split("\x1f", 2)


def _distinct_words(value: str) -> list[str]:
    """Projects that append to a cached variable repeat their flags on each configure."""
    return list(dict.fromkeys(re.findall(r"[^;\s]+", value)))
