"""The targets of one configuration, and what each inherits from those that it links."""

import os
import re
from collections.abc import Iterable
from functools import cache

from ....cmake_files.module_dump import DIRECTORY_ID, ModuleDump, Row
from ....cmake_values import is_on, list_items
from .expressions import MAYBE, UNKNOWN, Context, evaluate

_NOT_FOLLOWED = (
    "INTERFACE_LINK_LIBRARIES_DIRECT",
    "INTERFACE_LINK_LIBRARIES_DIRECT_EXCLUDE",
    "LINK_INTERFACE_LIBRARIES",
)
# Flags that change neither which files a link takes nor where it looks for them.
_HARMLESS_FLAG = re.compile(r"-(f(?!use-ld|openmp|sanitize|.*rpath)|[OgD]|W(?!l,)|m(?!32|64)|s$)")


class Unsure(Exception):
    """The declarations do not determine what CMake will do. The message says why."""


class Graph:
    """The link items and properties that each target has or inherits.

    An item is the name of a target, or a word for the linker such as `m`, `-lm` or a path.
    """

    def __init__(self, declared: ModuleDump, context: Context) -> None:
        self.declared = declared
        self.context = context
        imported = (row.get("IMPORTED_TARGETS", "") for row in declared.directories.values())
        self._imported_names = {name for names in imported for name in list_items(names)}
        self.row = cache(self._row)
        self.direct = cache(self._direct)
        self.interface = cache(self._interface)
        self.closure = cache(self._closure)
        self._resolve = cache(self._resolve_list)

    def type(self, item: str) -> str:
        return self.row(item).get("TYPE", "")

    def is_built(self, item: str) -> bool:
        return item in self.declared.targets

    def variables(self, target: str) -> Row:
        return self.declared.variables[self.row(target)["SOURCE_DIR"]]

    def value(self, target: str, name: str) -> str:
        """Return a property, or its form for this configuration, with its expressions evaluated."""
        row = self.row(target)
        value = row.get(f"{name}_{self.context.configuration.upper()}") or row.get(name, "")
        return ";".join(certain(evaluate(value, self.context))) if "$<" in value else value

    def _closure(self, target: str, compiles: str | None = None) -> list[str]:
        """Return the items of a target's link, or with `compiles` those that its compiles inherit from."""
        items = list(self.direct(target, compiles))
        seen = {target, *items}
        for item in items:
            new = [each for each in self.interface(item, compiles) if each not in seen]
            seen.update(new)
            items += new
        return items

    def gather(self, target: str, items: Iterable[str], name: str, context: Context) -> list[str]:
        """Return a target's own property `name`, and after it the INTERFACE_ form of each of `items`."""
        values = [self.row(target).get(name), *(self.row(item).get(f"INTERFACE_{name}") for item in items)]
        return list(dict.fromkeys(each for value in values if value for each in evaluate(value, context)))

    def imported(self, item: str, name: str) -> str:
        """Return the property IMPORTED_<name> for the configuration that CMake will pick."""
        row, wanted = self.row(item), self.context.configuration.upper()
        offered = list_items(row.get("IMPORTED_CONFIGURATIONS", "").upper())
        if offered[1:] and f"MAP_IMPORTED_CONFIG_{wanted}" in row:
            raise Unsure(f"{item} remaps its build configurations")
        suffixes = [f"_{wanted}", "", *(f"_{each}" for each in offered)]
        files = ("IMPORTED_LOCATION", "IMPORTED_IMPLIB", "IMPORTED_LIBNAME")
        chosen = next((suffix for suffix in suffixes if any(file + suffix in row for file in files)), "")
        return row.get(f"IMPORTED_{name}{chosen}") or row.get(f"IMPORTED_{name}", "")

    def _row(self, item: str) -> Row:
        """Return the properties of a target, and none for any other item."""
        if item not in self._imported_names:
            return self.declared.targets.get(item, {})
        rows = self.declared.imported.get(item, {})
        directories = self.declared.directories.items()
        makers = {path for path, row in directories if item in list_items(row.get("IMPORTED_TARGETS", ""))}
        if makers - rows.keys():
            raise Unsure(f"the imported target {item} is not visible from the top-level directory")
        first, *others = ({**row, "SOURCE_DIR": ""} for row in rows.values())
        if self.is_built(item) or any(other != first for other in others):
            raise Unsure(f"the name {item} is ambiguous")
        return next(iter(rows.values()))

    def _direct(self, target: str, compiles: str | None = None) -> tuple[str, ...]:
        row = self.row(target)
        return self._resolve(row.get("LINK_LIBRARIES", ""), row["SOURCE_DIR"], compiles)

    def _interface(self, item: str, compiles: str | None = None) -> tuple[str, ...]:
        if not (row := self.row(item)):
            return ()
        if name := next((name for name in _NOT_FOLLOWED if name in row), None):
            raise Unsure(f"{item} sets {name}")
        value = row.get("INTERFACE_LINK_LIBRARIES", "")
        if not value and not self.is_built(item) and not compiles:
            value = self.imported(item, "LINK_INTERFACE_LIBRARIES")
        return self._resolve(value, row["SOURCE_DIR"], compiles)

    def _resolve_list(self, value: str, directory: str, compiles: str | None) -> tuple[str, ...]:
        words = evaluate(DIRECTORY_ID.sub("", value), self.context._replace(compiles=compiles))
        items = [self.declared.aliases.get(word, word) for word in certain_flags(words)]
        for item in items:
            row = self.row(item)
            if not row and ("::" in item or item.endswith("NOTFOUND")):
                raise Unsure(f"{item} is linked, but no such target is visible")
            is_local = row and not self.is_built(item) and not is_on(row.get("IMPORTED_GLOBAL", ""))
            if is_local and "::" not in item and directory not in self.declared.imported[item]:
                raise Unsure(f"{item} may be a target or a library in {os.path.basename(directory)}")
        return tuple(dict.fromkeys(items))


def certain(items: list[str]) -> list[str]:
    """Return the items, or raise Unsure if one of them could not be evaluated."""
    for item in items:
        if UNKNOWN in item or MAYBE in item:
            shown = item.replace(UNKNOWN, "").replace(MAYBE, "")
            raise Unsure(f"only CMake can evaluate the generator expression around {shown[:60]}")
    return items


def certain_flags(items: list[str]) -> list[str]:
    """Like `certain`, but drop the conditional flags that cannot affect a link."""
    return certain([x for x in items if not (x.startswith(MAYBE) and _HARMLESS_FLAG.match(x.lstrip(MAYBE)))])
