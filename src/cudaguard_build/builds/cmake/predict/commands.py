"""Predicts the compile commands of each target, for the trial build."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache

from ....cmake_files.build_dir import BuildDir
from ....cmake_files.module_dump import Row
from ....cmake_values import is_off, is_on, list_items
from ....inputs.code import Code, Compile
from ..commands import split_command
from .compiles import CompilePredictor, architecture_flags
from .expressions import MAYBE, UNKNOWN, evaluate
from .graph import Graph, Unsure

_STANDARDS = ("98", "03", "11", "14", "17", "20", "23", "26")
_SOURCE_PROPERTIES = ("COMPILE_DEFINITIONS", "COMPILE_FLAGS", "COMPILE_OPTIONS", "INCLUDE_DIRECTORIES")
_LIBRARIES = ("SHARED_LIBRARY", "MODULE_LIBRARY")
_RELOCATABLE = "-rdc=true"
_KEPT_IN_DEVICE_LINK = re.compile(r"-(ccbin=|arch=|-generate-code=|allow)")
_DEVICE_LINK_FLAGS = ("-Xcompiler=-fPIC", "-shared", "-dlink", "-lcudadevrt")


class CommandPredictor:
    """Predicts what decides whether a compile works. Flags such as -fvisibility are left out."""

    def __init__(self, directory: BuildDir, graph: Graph, compiles: CompilePredictor) -> None:
        self._graph = graph
        self._compiles = compiles
        self._facts = cache(directory.language_facts)
        self._split = cache(split_command)
        self.code = cache(self._code)

    def name_of(self, target: str) -> str:
        return f"{target} {self._graph.context.configuration}"

    def linked_into(self, target: str) -> list[Code]:
        """Return a target's own code, and that of the object and static libraries that it links."""
        graph = self._graph
        static = [x for x in graph.closure(target) if graph.is_built(x) and graph.type(x) == "STATIC_LIBRARY"]
        owners = (owner for each in (target, *static) for owner in self._compiles.owners(each))
        return list(map(self.code, dict.fromkeys(owners)))

    def device_link(self, target: str) -> tuple[str, ...]:
        """Return nvcc's device link of a target with separately compiled CUDA code, or else nothing."""
        graph = self._graph
        options = _usable(graph.gather(target, graph.closure(target), "LINK_OPTIONS", graph.context))
        passed_on = [f"-Xcompiler={each}" for each in options if ":" not in each and "," not in each]
        for command in (each for code in self.linked_into(target) for each in code.compiles):
            if command.language == "CUDA" and command.flags[-1] == _RELOCATABLE:
                kept = filter(_KEPT_IN_DEVICE_LINK.match, command.flags[:-3])
                return command.compiler, *kept, *passed_on, *_DEVICE_LINK_FLAGS
        return ()

    def _code(self, target: str) -> Code:
        graph, files = self._graph, self._compiles.of(target).files
        directory = graph.variables(target)["CMAKE_CURRENT_BINARY_DIR"]
        homes = graph.row(target)["SOURCE_DIR"], directory
        groups: dict[tuple[str, ...], tuple[Row, list[str]]] = {}
        for language, source, row in files:
            if language in ("C", "CXX", "CUDA"):
                key = language, *(row.get(name, "") for name in _SOURCE_PROPERTIES)
                paths = [os.path.join(each, source) for each in homes]
                path = paths[0] if os.path.exists(paths[0]) else paths[1]
                groups.setdefault(key, (row, []))[1].append(os.path.normpath(path))
        compiles = tuple(
            Compile(
                target,
                language,
                self._launcher(target, language),
                self._facts(language).get("COMPILER", ""),
                tuple(self._flags(target, language, row)),
                directory,
                tuple(paths),
            )
            for (language, *_), (row, paths) in groups.items()
        )
        return Code(
            self.name_of(target),
            compiles,
            archive=f"{directory}/lib{target}.a" if graph.type(target) == "STATIC_LIBRARY" else "",
            is_complete=len(files) == sum(len(each.sources) for each in compiles),
        )

    def _launcher(self, target: str, language: str) -> tuple[str, ...]:
        own = evaluate(self._graph.row(target).get(f"{language}_COMPILER_LAUNCHER", ""), self._graph.context)
        return *self._split(self._graph.declared.compile_launcher), *own

    def _flags(self, target: str, language: str, source: Row) -> Iterator[str]:
        graph, facts, is_cuda = self._graph, self._facts(language), language == "CUDA"
        row, variables = graph.row(target), graph.variables(target)
        items, context = graph.closure(target, language), graph.context._replace(compiles=language)

        def gathered(name: str, inherited: str = "") -> list[str]:
            values = [*graph.gather(target, items, name, context), *evaluate(source.get(name, ""), context)]
            return _usable([*values, *evaluate(inherited, context)])

        yield from facts.get("COMPILER_ARG1", "").split()
        if is_cuda:
            yield "-forward-unknown-to-host-compiler"
            yield from [f"-ccbin={facts['HOST_COMPILER']}"] if facts.get("HOST_COMPILER") else []
        from_directory = graph.declared.directories[row["SOURCE_DIR"]].get("COMPILE_DEFINITIONS", "")
        yield from (f"-D{each}" for each in gathered("COMPILE_DEFINITIONS", from_directory))
        if row["TYPE"] in _LIBRARIES:
            yield "-D" + re.sub(r"\W", "_", f"{target}_EXPORTS")
        yield from self._includes(target, language, items, gathered("INCLUDE_DIRECTORIES"))
        for name in f"CMAKE_{language}_FLAGS", f"CMAKE_{language}_FLAGS_{context.configuration.upper()}":
            yield from self._split(variables.get(name, ""))
        yield from self._standard(row, language, gathered("COMPILE_FEATURES"))
        if is_cuda:
            if not is_off(row.get("INTERPROCEDURAL_OPTIMIZATION", "")):
                raise Unsure(f"{target} uses link-time optimization")
            yield from architecture_flags(row.get("CUDA_ARCHITECTURES", ""))
        asked = (graph.row(each).get("INTERFACE_POSITION_INDEPENDENT_CODE", "") for each in items)
        if is_on(row.get("POSITION_INDEPENDENT_CODE", "")) or any(map(is_on, asked)):
            yield "-Xcompiler=-fPIC" if is_cuda else "-fPIC"
        yield from self._split(row.get("COMPILE_FLAGS", ""))
        for flags in _usable(evaluate(source.get("COMPILE_FLAGS", ""), context)):
            yield from self._split(flags)
        for option in gathered("COMPILE_OPTIONS"):
            yield from self._split(option[6:]) if option.startswith("SHELL:") else [option]
        if is_cuda:
            yield from ("-x", "cu")
            yield from [_RELOCATABLE] if is_on(row.get("CUDA_SEPARABLE_COMPILATION", "")) else []

    def _includes(self, target: str, language: str, items: Sequence[str], found: list[str]) -> Iterator[str]:
        graph, context = self._graph, self._graph.context._replace(compiles=language)
        variables, facts = graph.variables(target), self._facts(language)
        if is_on(variables.get("CMAKE_INCLUDE_CURRENT_DIR", "")):
            found = [variables["CMAKE_CURRENT_BINARY_DIR"], graph.row(target)["SOURCE_DIR"], *found]
        imported = (graph.row(each) for each in items if not graph.is_built(each))
        exported = (row.get("INTERFACE_INCLUDE_DIRECTORIES", "") for row in imported)
        standard = list_items(variables.get(f"CMAKE_{language}_STANDARD_INCLUDE_DIRECTORIES", ""))
        system = {*(each for value in exported for each in evaluate(value, context)), *standard}
        implicit = list_items(facts.get("IMPLICIT_INCLUDE_DIRECTORIES", ""))
        named = [each for each in dict.fromkeys([*found, *standard]) if each not in implicit]
        yield from (f"-I{each}" for each in named if each not in system)
        yield from (word for each in named if each in system for word in ("-isystem", each))

    def _standard(self, row: Row, language: str, features: Sequence[str]) -> Iterator[str]:
        """Yield the -std option. CUDA takes the standard of C++ unless it has one of its own."""
        if language == "C":
            return
        facts, prefix = self._facts(language), f"{language.lower()}_std_"
        like = language if f"{language}_STANDARD" in row or not self._facts("CXX") else "CXX"
        levels = _levels(features, prefix) + (_levels(features, "cxx_std_") if like != language else [])
        chosen = [each for each in [row.get(f"{like}_STANDARD")] if each in _STANDARDS]
        default = facts.get("STANDARD_COMPUTED_DEFAULT", "")
        wanted = max([*levels, *(chosen or _levels([default], ""))], key=_STANDARDS.index, default=None)
        known = _levels(list_items(facts.get("COMPILE_FEATURES", "")), prefix)
        if not wanted or not known or (wanted == default and not chosen):
            return
        if wanted not in known and (wanted in levels or is_on(row.get(f"{like}_STANDARD_REQUIRED", ""))):
            raise Unsure(f"CMake may not support the {language} standard {wanted}")
        yield f"-std={'c' if language == 'CUDA' else 'gnu'}++{_nearest(wanted, known)}"


def _usable(items: Sequence[str]) -> list[str]:
    """Return the items that could be evaluated, including those that are conditional."""
    return [each.replace(MAYBE, "") for each in dict.fromkeys(items) if UNKNOWN not in each]


def _levels(features: Sequence[str], prefix: str) -> list[str]:
    return [x[len(prefix) :] for x in features if x.startswith(prefix) and x[len(prefix) :] in _STANDARDS]


def _nearest(wanted: str, known: Sequence[str]) -> str:
    older = [each for each in known if _STANDARDS.index(each) <= _STANDARDS.index(wanted)]
    return max(older or known[:1], key=_STANDARDS.index)
