"""Reads the tables that the module writes during a configure; Tables.cmake has their columns."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..cmake_values import list_items
from ..local_files import read_text
from ..protocol import FIELD_END, ROW_END
from .build_dir import Entry

Row = Mapping[str, str]  # without its empty values

_WORD = re.compile(r"[^;,<>$\s]+")
_OPERATOR = re.compile(r"^[A-Z_01]*:(?!:)")  # of a generator expression
# CMake brackets items that were added from another directory with an address, which differs on each run.
DIRECTORY_ID = re.compile(r"::@(\([^)]*\))?")
_CMAKES_OWN = re.compile(r"/share/cmake[\d.-]*/Modules/")
_PASSES_OBJECTS_ON = ("STATIC_LIBRARY", "OBJECT_LIBRARY", "INTERFACE_LIBRARY")
_DECIDES_A_LINK = re.compile(
    r"TYPE|SOURCES|(SO)?VERSION|(INTERFACE_)?LINK_LIBRARIES|LINK(ER_\w+|_OPTIONS|_FLAGS|_DIRECTORIES)"
    r"|\w+_RPATH|CMAKE_\w+_(LINKER_FLAGS\w*|COMPILER_TARGET)"
)


@dataclass
class ModuleDump:
    """What a project has told CMake by the end of a configure."""

    targets: dict[str, Row] = field(default_factory=dict)  # their properties, by name
    imported: dict[str, dict[str, Row]] = field(default_factory=dict)  # by name and defining directory
    aliases: dict[str, str] = field(default_factory=dict)
    directories: dict[str, Row] = field(default_factory=dict)  # their properties, by source directory
    variables: dict[str, Row] = field(default_factory=dict)  # by source directory
    sources: dict[str, Row] = field(default_factory=dict)  # their properties, by "directory//source"
    external: list[str] = field(default_factory=list)  # the ExternalProjects that are given CUDA options
    armed_projects: list[str] = field(default_factory=list)  # the ExternalProjects that `run` will reach
    compile_launcher: str = ""  # of the whole project
    list_files: list[str] = field(default_factory=list)  # that CMake has read since the guard was armed
    is_armed_first: bool = False  # before the first project() had ended
    repeats_a_dir: bool = False  # CMake then shows only one of its uses

    def get(self, target: str, name: str) -> str:
        return self.targets.get(target, {}).get(name, "")

    def own_code(self) -> Iterator[str]:
        """Yield the text of each CMake file that was read, except CMake's own modules."""
        paths = [*(f"{each}/CMakeLists.txt" for each in self.directories), *self.list_files]
        return (read_text(path) for path in dict.fromkeys(paths) if not _CMAKES_OWN.search(path))

    def named_by(self, target: str) -> frozenset[str]:
        """Return the items that a target links directly, or through the static code that it includes."""
        names: set[str] = set()
        pending = [self.get(target, "LINK_LIBRARIES")]
        while pending:
            for word in _WORD.findall(pending.pop()):
                name = _OPERATOR.sub("", word)
                name = self.aliases.get(name, name)
                if name not in names and self.get(name, "TYPE") in _PASSES_OBJECTS_ON:
                    pending += [self.get(name, "LINK_LIBRARIES"), self.get(name, "INTERFACE_LINK_LIBRARIES")]
                names.add(name)
        return frozenset(name for name in names if not name.startswith("::@"))

    def first_difference(self, other: "ModuleDump") -> str | None:
        """Return the first property or variable that affects a link and differs in `other`."""
        for ours, theirs in (self.variables, other.variables), (self.targets, other.targets):
            for owner in sorted({*ours, *theirs}):
                first, second = ours.get(owner, {}), theirs.get(owner, {})
                for name in filter(_DECIDES_A_LINK.fullmatch, {**first, **second}) if first != second else ():
                    if _distinct_words(first.get(name, "")) != _distinct_words(second.get(name, "")):
                        return f"{name} of {owner}"
        return None


def read_module_dump(path: str) -> ModuleDump:
    declared = ModuleDump()
    for kind, key, row in _rows(path):
        match kind:
            case "target":
                declared.targets[key] = row
            case "imported":
                declared.imported.setdefault(key, {})[row["SOURCE_DIR"]] = row
            case "alias" if row:
                declared.aliases[key] = row["ALIASED_TARGET"]
            case "external" if row:
                declared.external.append(key)
            case "files":
                declared.list_files = list(dict.fromkeys(list_items(row.get("_CUDAGUARD_LIST_FILES", ""))))
                declared.armed_projects = list_items(row.get("_CUDAGUARD_ARMED_PROJECTS", ""))
                declared.compile_launcher = row.get("RULE_LAUNCH_COMPILE", "")
                declared.is_armed_first = "_CUDAGUARD_ARMED_FIRST" in row
            case "folder":
                declared.repeats_a_dir |= key in declared.directories
                declared.directories[key] = row
            case "variables":
                declared.variables[key] = row
            case "source":
                declared.sources[key] = {name: value for name, value in row.items() if value != "NOTFOUND"}
    return declared


def read_cache_rows(path: str) -> dict[str, Entry]:
    return {name: Entry(row.get("TYPE", ""), row.get("VALUE", "")) for _, name, row in _rows(path)}


def read_variables(path: str) -> dict[str, str]:
    return {name: row["VALUE"] for _, name, row in _rows(path) if row}


def _rows(path: str) -> Iterator[tuple[str, str, Row]]:
    columns: dict[str, list[str]] = {}
    for row in read_text(path, 1 << 30).split(ROW_END)[:-1]:
        kind, key, *values = row.split(FIELD_END)
        if kind.startswith("#"):
            columns[kind[1:]] = values
        else:
            yield kind, key, {name: text for name, text in zip(columns[kind], values, strict=False) if text}


def _distinct_words(value: str) -> list[str]:
    """Return each word once. Projects that append to a cached variable repeat their flags."""
    return list(dict.fromkeys(re.findall(r"[^;\s]+", DIRECTORY_ID.sub("", value))))
