"""Predicts from a project's declarations which of CUDA's DLLs each of its programs and DLLs will import."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ... import catalog
from ...cmake_files.build_dir import BuildDir
from ...cmake_files.list_files import unreadable_commands
from ...cmake_files.module_dump import ModuleDump
from ...cmake_values import list_items
from ...coverage import Item
from ...formats.pe.import_library import dll_behind
from ...inputs.model import DllTarget, Sources
from ...machine.machine import Machine
from ...machine.toolkit import Toolkit
from ...platforms.windows.toolkits import dll_dirs
from .commands import KINDS
from .predict.build import source_extensions
from .predict.compiles import CompilePredictor
from .predict.expressions import Context
from .predict.graph import Graph, Unsure
from .predict.outputs import output_dir

_COMMENT = re.compile(r"#.*")
_MAY_COPY_DLLS = re.compile(
    r"RUNTIME_DEPENDENC|(\b(cu|nv)|[*}])[^\s/]*\.dll|copy_directory[^)]*CUDA", re.IGNORECASE
)


class Prediction(NamedTuple):
    targets: tuple[DllTarget, ...]
    sources: list[Sources]
    skipped: list[Item]


def predict(
    machine: Machine, directory: BuildDir, declared: ModuleDump, compiler: Toolkit | None
) -> Prediction:
    """Return the targets that use CUDA, in the configuration that is most likely to be built."""
    facts = cache(directory.language_facts)
    top = declared.variables.get(directory.source, {})
    offered = list_items(top.get("CMAKE_CONFIGURATION_TYPES", "")) if _is_multi_config(directory) else []
    chosen = "Release" if "Release" in offered else next(iter(offered), top.get("CMAKE_BUILD_TYPE", ""))
    graph = Graph(declared, Context(chosen, lambda name: facts(name).get("COMPILER_ID", "")))
    predictor = _Predictor(machine, directory, graph, compiler)
    targets, sources, skipped = [], list[Sources](), []
    if reason := next(unreadable_commands(directory, declared, compiles_cuda=bool(facts("CUDA"))), None):
        skipped.append(Item("compile", "build", "some sources", reason))
    for name, row in declared.targets.items():
        try:
            if row["TYPE"] in KINDS and (target := predictor.target(name)):
                targets.append(target)
        except Unsure as reason:
            skipped.append(Item("load", "target", name, str(reason)))
        try:
            sources += predictor.compiles.of(name).sources if facts("CUDA") and row.get("SOURCES") else ()
        except Unsure as reason:
            skipped.append(Item("compile", "target", name, str(reason)))
    return Prediction(tuple(targets), sources, skipped)


def _is_multi_config(directory: BuildDir) -> bool:
    return directory.generator.startswith("Visual Studio") or "Multi" in directory.generator


class _Predictor:
    def __init__(self, machine: Machine, directory: BuildDir, graph: Graph, compiler: Toolkit | None) -> None:
        self._machine, self._directory, self._graph, self._compiler = machine, directory, graph, compiler
        self.compiles = CompilePredictor(graph, source_extensions(directory))
        self.target = cache(self._target)
        self._begun: set[str] = set()
        self._dll_behind = cache(dll_behind)
        self._may_copy_dlls = _may_copy_dlls(graph.declared)

    def _target(self, name: str) -> DllTarget | None:
        """Return a target, or None if it does not use CUDA."""
        if name in self._begun:
            raise Unsure(f"{name} links to itself")
        self._begun.add(name)
        try:
            return self._with_cuda(name)
        finally:
            self._begun.remove(name)

    def _with_cuda(self, name: str) -> DllTarget | None:
        graph = self._graph
        items = graph.closure(name)
        shared = (self.target(x) for x in items if graph.is_built(x) and graph.type(x) == "SHARED_LIBRARY")
        own = [os.path.basename(each.path) for each in shared if each]
        has_code = any(map(self._has_cuda_code, [name, *filter(self._is_linked_in, items)]))
        libraries = list(self._cuda_libraries(name, items, has_code))
        if not (own or libraries or has_code):
            return None
        dlls = {dll: library for library in libraries if (dll := self._dll_behind(library))}
        return DllTarget(
            name,
            KINDS[graph.type(name)],
            self._path(name),
            (*own, *dlls),
            tuple((dll, x) for dll, library in dlls.items() for x in _dll_near(self._machine, library, dll)),
            self._compiler.version[0] if has_code and self._compiler and self._compiler.version else None,
            self._doubt(name),
        )

    def _is_linked_in(self, item: str) -> bool:
        return self._graph.is_built(item) and self._graph.type(item) in ("STATIC_LIBRARY", "OBJECT_LIBRARY")

    def _has_cuda_code(self, name: str) -> bool:
        return bool(self._compiler) and any(x.language == "CUDA" for x in self.compiles.of(name).sources)

    def _cuda_libraries(self, name: str, items: list[str], has_code: bool) -> Iterator[str]:
        """Yield the files of CUDA's libraries on a link line."""
        graph = self._graph
        if has_code and graph.value(name, "CUDA_RUNTIME_LIBRARY").lower() == "shared":
            items = [*items, "cudart"]
        for item in (each for each in items if not graph.is_built(each)):
            if graph.row(item):
                item = graph.imported(item, "IMPLIB") or graph.imported(item, "LOCATION")
            if os.path.isabs(item):
                yield from [os.path.normpath(item)] if catalog.is_cuda_library(item) else ()
            elif catalog.is_cuda_library(file := f"{item.removeprefix('-l').removesuffix('.lib')}.lib"):
                yield self._search(name, items, file)

    def _search(self, name: str, items: list[str], file: str) -> str:
        directories = self._graph.gather(name, items, "LINK_DIRECTORIES", self._graph.context)
        directories += self._compiler.library_dirs if self._compiler else ()
        if found := next(filter(os.path.isfile, (os.path.join(each, file) for each in directories)), None):
            return os.path.normpath(found)
        raise Unsure(f"it links {file}, which is not in any of its link directories")

    def _path(self, name: str) -> str:
        graph, row = self._graph, self._graph.row(name)
        is_module = row["TYPE"] == "MODULE_LIBRARY"  # a shared library goes with the programs
        directory = output_dir(graph, name, _is_multi_config(self._directory), with_programs=not is_module)
        suffix = row.get("SUFFIX") or (".exe" if row["TYPE"] == "EXECUTABLE" else ".dll")
        file = f"{row.get('PREFIX', '')}{graph.value(name, 'OUTPUT_NAME') or name}{suffix}"
        return os.path.normpath(os.path.join(directory, file))

    def _doubt(self, name: str) -> str | None:
        graph = self._graph
        options = graph.gather(name, graph.closure(name), "LINK_OPTIONS", graph.context)
        options += [graph.row(name).get("LINK_FLAGS", ""), *graph.variables(name).values()]
        options += graph.closure(name)
        if any("delayload" in each.lower() for each in options):
            return "the DLL may be delay-loaded"
        return "the project's code may copy DLLs into its directory" if self._may_copy_dlls else None


def _may_copy_dlls(declared: ModuleDump) -> bool:
    """Return whether the project's code may put CUDA's DLLs beside what it builds."""
    code = _COMMENT.sub("", "\n".join(declared.own_code()))
    # $<TARGET_RUNTIME_DLLS> has only the imported targets that name their DLL. FindCUDAToolkit's do not.
    rows = (row for each in declared.imported.values() for row in each.values())
    named = (value for row in rows for key, value in row.items() if key.startswith("IMPORTED_LOCATION"))
    knows_one = any(each.lower().endswith(".dll") and catalog.is_cuda_library(each) for each in named)
    return bool(_MAY_COPY_DLLS.search(code)) or (knows_one and "RUNTIME_DLLS" in code)


def _dll_near(machine: Machine, library: str, dll: str) -> list[str]:
    """Return the DLL that came with an import library, if it exists."""
    directory = os.path.dirname(library)
    nearby = (x for up in ("..", "../..") for x in dll_dirs(machine, os.path.normpath(f"{directory}/{up}")))
    return list(filter(os.path.isfile, (os.path.join(each, dll) for each in (directory, *nearby))))[:1]
