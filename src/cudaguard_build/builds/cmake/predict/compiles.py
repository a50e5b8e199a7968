"""Predicts from the declarations how a target's sources will be compiled."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from .... import catalog
from ....cmake_files.module_dump import ModuleDump, Row
from ....cmake_values import is_off, is_on, list_items
from ....inputs.model import Sources
from ....local_files import read_text
from ..nvcc_calls.call import CUDA_OPTION
from .expressions import MAYBE, OBJECTS, UNKNOWN, evaluate
from .graph import Graph, Unsure, certain

_ARCHITECTURE = re.compile(r"(\d+[af]?)(-real|-virtual)?")
_ARCHITECTURE_WORD = re.compile(r"-arch|gencode|-code|-gpu-|sm_\d|compute_\d")
_COMPILE_OPTIONS = {"COMPILE_FLAGS", "COMPILE_OPTIONS", "INTERFACE_COMPILE_OPTIONS"}
_SOURCE_PROPERTIES = re.compile(r"set_source_files_properties|set_property\s*\(\s*SOURCE", re.IGNORECASE)


class Compiles(NamedTuple):
    objects_of: tuple[str, ...]  # other targets, named through $<TARGET_OBJECTS:...>
    sources: tuple[Sources, ...]
    files: list[tuple[str, str, Row]]  # the language, path and properties of each compiled source


class CompilePredictor:
    """Predicts the languages, flags and include directories of each target's sources.

    `extensions` gives the language for each extension that an enabled language compiles.
    """

    def __init__(self, graph: Graph, extensions: Mapping[str, str]) -> None:
        self._graph = graph
        self._extensions = extensions
        has_headers = cache(_has_cuda_headers)
        self._names_cuda_options = _names_cuda_options(graph.declared)
        self.of = cache(self._of)
        self._with_cuda_headers = cache(lambda paths: tuple(filter(has_headers, dict.fromkeys(paths))))
        self._lists_text = cache(lambda directory: read_text(f"{directory}/CMakeLists.txt"))

    def with_objects(self, target: str) -> tuple[set[str], list[Sources]]:
        """Return the languages and sources of a target, and of the object libraries that it uses."""
        sources = [each for owner in self.owners(target) for each in self.of(owner).sources]
        return {each.language for each in sources}, sources

    def owners(self, target: str) -> list[str]:
        """Return a target, and the object libraries that it uses."""
        graph = self._graph
        named = (graph.declared.aliases.get(each, each) for each in self.of(target).objects_of)
        linked = (item for item in graph.direct(target) if graph.type(item) == "OBJECT_LIBRARY")
        owners = [target, *named, *linked]
        if foreign := next((owner for owner in owners if not graph.is_built(owner)), None):
            raise Unsure(f"{target} uses the object files of {foreign}")
        return owners

    def _of(self, target: str) -> Compiles:
        graph = self._graph
        context = graph.context._replace(compiles="CXX")
        listed = graph.gather(target, graph.closure(target, "CXX"), "SOURCES", context)
        objects = certain([each for each in listed if OBJECTS in each])
        by_language: dict[str, list[Row]] = {}
        files = []
        for source in listed:
            if OBJECTS not in source and (found := self._language(target, source)):
                by_language.setdefault(found[0], []).append(found[1])
                files.append((found[0], source, found[1]))
        sources = (each for pair in by_language.items() for each in self._sources(target, *pair))
        return Compiles(tuple(each[1:] for each in objects), tuple(sources), files)

    def _language(self, target: str, source: str) -> tuple[str, Row] | None:
        """Return the language and the properties of a source that is compiled."""
        directory = self._graph.row(target)["SOURCE_DIR"]
        extension = os.path.splitext(source)[1][1:]
        language = self._extensions.get(extension)
        row = self._graph.declared.sources.get(f"{directory}//{source}")
        if extension in ("o", "obj") or not extension:
            raise Unsure(f"{target} uses {source.lstrip(UNKNOWN + MAYBE)}, which may be an object file")
        if row is None and language:
            certain([source])
            if language == "CUDA" or _SOURCE_PROPERTIES.search(self._lists_text(directory)):
                raise Unsure(f"the properties of {source} cannot be read")
        row = row or {}
        language = row.get("LANGUAGE") or language
        return (language, row) if language and not is_on(row.get("HEADER_FILE_ONLY", "")) else None

    def _sources(self, target: str, language: str, rows: list[Row]) -> Iterator[Sources]:
        """Yield a target's sources once for each possible order of the directories with CUDA's headers."""
        graph = self._graph
        variables = graph.variables(target)
        context, items = graph.context._replace(compiles=language), graph.closure(target, language)
        shared = graph.gather(target, items, "INCLUDE_DIRECTORIES", context)
        shared += list_items(variables.get(f"CMAKE_{language}_STANDARD_INCLUDE_DIRECTORIES", ""))
        is_cuda = language == "CUDA"
        if not is_cuda and self._names_cuda_options and self._has_cuda_options(target, language, items, rows):
            raise Unsure(f"{target} compiles CUDA code as {language}")
        directory, owner = (graph.row(target)["SOURCE_DIR"], target) if is_cuda else ("", "")
        flags = self._cuda_flags(target, items, rows) if is_cuda else ""
        for own in dict.fromkeys(row.get("INCLUDE_DIRECTORIES", "") for row in rows):
            found = self._with_cuda_headers((*evaluate(own, context), *shared))
            orders = [(first, *found) for first in found]
            for plain, system in [*((each, ()) for each in orders), *(((), each) for each in orders or [()])]:
                yield Sources(language, directory, owner, flags, plain, system)

    def _has_cuda_options(self, target: str, language: str, items: list[str], rows: list[Row]) -> bool:
        """Return whether the flags of C or C++ sources show those to be CUDA code."""
        graph = self._graph
        options = graph.gather(target, items, "COMPILE_OPTIONS", graph.context._replace(compiles=language))
        options += (value for name, value in graph.variables(target).items() if f"_{language}_FLAGS" in name)
        options += (row.get("COMPILE_FLAGS", "") for row in (graph.row(target), *rows))
        options += (row.get("COMPILE_OPTIONS", "") for row in rows)
        return any(map(CUDA_OPTION.search, options))

    def _cuda_flags(self, target: str, items: list[str], rows: list[Row]) -> str:
        graph = self._graph
        row, context = graph.row(target), graph.context._replace(compiles="CUDA")
        variables = graph.variables(target)
        options = graph.gather(target, items, "COMPILE_OPTIONS", context)
        for each in rows:
            options += evaluate(f"{each.get('COMPILE_FLAGS', '')};{each.get('COMPILE_OPTIONS', '')}", context)
        certain([each for each in options if _ARCHITECTURE_WORD.search(each) or UNKNOWN in each])
        names = "CMAKE_CUDA_FLAGS", f"CMAKE_CUDA_FLAGS_{context.configuration.upper()}"
        flags = [variables.get(name, "") for name in names]
        flags += architecture_flags(row.get("CUDA_ARCHITECTURES", ""))
        return " ".join([*flags, row.get("COMPILE_FLAGS", ""), *options])


def _names_cuda_options(declared: ModuleDump) -> bool:
    """Return whether any compile option is specific to CUDA. Few projects need a closer look."""
    imported = (row for rows in declared.imported.values() for row in rows.values())
    rows = (*declared.targets.values(), *declared.sources.values(), *imported)
    values = {value for row in rows for name, value in row.items() if name in _COMPILE_OPTIONS}
    values |= {
        value for row in declared.variables.values() for name, value in row.items() if "CUDA" not in name
    }
    return any(map(CUDA_OPTION.search, values))


def _has_cuda_headers(directory: str) -> bool:
    if UNKNOWN in directory or MAYBE in directory:
        is_harmless = UNKNOWN not in directory and not _has_cuda_headers(directory.replace(MAYBE, ""))
        return not is_harmless and bool(certain([directory]))
    return any(os.path.exists(f"{directory}/{header}") for header in catalog.HEADERS.values())


def architecture_flags(value: str) -> Iterator[str]:
    if value in ("native", "all", "all-major"):
        yield f"-arch={value}"
        return
    for item in () if is_off(value) else list_items(value):
        if not (match := _ARCHITECTURE.fullmatch(item)):
            raise Unsure(f"CMake may reject the architecture {item}")
        kinds = {None: ("compute", "sm"), "-real": ("sm",), "-virtual": ("compute",)}[match[2]]
        codes = ",".join(f"{kind}_{match[1]}" for kind in kinds)
        yield f"--generate-code=arch=compute_{match[1]},code=[{codes}]"
