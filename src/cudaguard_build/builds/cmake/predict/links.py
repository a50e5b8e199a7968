"""Predicts the link line that CMake will write for each target."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from .... import catalog
from ....cmake_files.build_dir import BuildDir
from ....cmake_values import is_on, list_items
from ....edits import LinkKind
from ....inputs.model import Install, Sources, Target
from ....local_files import list_dir
from ..commands import KINDS, link_driver, split_command
from .commands import CommandPredictor
from .compiles import CompilePredictor
from .graph import Graph, Unsure, certain, certain_flags
from .items import Items
from .link_rule import Languages, LinkRule, predict_link_rule
from .outputs import Output

_PREFERENCE = {"ASM": 0, "C": 10, "CUDA": 15, "CXX": 30}  # the highest of a target's languages links it
_NOT_FOLLOWED = {"LINKER_TYPE", "LINK_SEARCH_START_STATIC", "LINK_WHAT_YOU_USE"}
_RELATIVE_PATH = re.compile(r"^[@.]|(^-L|rpath[=,]|rpath-link[=,])[^/$]")
_SOMEWHERE = "/(install directory)"


class _Rpaths(NamedTuple):
    build: tuple[str, ...] | None  # None where CMake adds no directories of its own either
    install: tuple[str, ...]
    install_uses_link_path: bool
    builds_with_install: bool


class _Link(NamedTuple):
    """Everything that determines a link except its output path. Targets with equal values link alike."""

    kind: LinkKind
    language: str
    rule: LinkRule
    flags: tuple[str, ...]
    link_dirs: tuple[str, ...]
    items: tuple[str, ...]
    indirect: tuple[str, ...]  # the shared libraries that the items need, transitively
    rpaths: _Rpaths
    names: frozenset[str]
    sources: tuple[Sources, ...]
    cuda_flags: frozenset[str]  # of its CUDA sources, without defines and include paths
    has_libraries: bool  # without any, CMake computes no RUNPATH
    has_soname: bool
    place: str  # its path, where that could matter


class LinkPredictor:
    """Predicts one link line for each group of targets that link alike.

    Each target is taken to be installed somewhere, since install rules cannot be read.
    """

    def __init__(
        self,
        directory: BuildDir,
        graph: Graph,
        compiles: CompilePredictor,
        commands: CommandPredictor,
        outputs: Mapping[str, Output],
    ) -> None:
        self._directory = directory
        self._graph = graph
        self._compiles = compiles
        self._commands = commands
        self._outputs = outputs
        self._items = Items(graph, outputs)
        self._facts = cache(directory.language_facts)
        self._rule = cache(self._predict_rule)
        self._rpaths = cache(self._read_rpaths)
        self._depends_on_place = cache(_depends_on_place)
        self._places_matter = self._do_places_matter()
        self._links: dict[str, _Link] = {}
        self._stands_for: dict[str, str] = {}
        self._groups: dict[_Link, list[str]] = {}
        for name in self._dependencies_first():
            self._links[name] = self._link(name)
            group = self._groups.setdefault(self._links[name], [])
            group.append(name)
            self._stands_for[name] = group[0]

    def targets(self, *, backwards: bool) -> list[Target]:
        """Return one target for each distinct link. `backwards` reverses what CMake itself puts in order."""
        return [self._target(link, group, -1 if backwards else 1) for link, group in self._groups.items()]

    def _dependencies_first(self) -> Iterator[str]:
        is_done: dict[str, bool] = {}
        stack = [(name, False) for name in reversed(list(self._outputs))]
        while stack:
            name, is_expanded = stack.pop()
            if is_expanded:
                is_done[name] = True
                yield name
            elif name not in is_done:
                is_done[name] = False
                needs = list(filter(self._items.is_own_library, self._graph.closure(name)))
                if any(is_done.get(item) is False for item in needs):
                    raise Unsure(f"{name} is part of a dependency cycle")
                stack += [(name, True), *((item, False) for item in needs)]

    def _do_places_matter(self) -> bool:
        """Return False if CMake's own RUNPATH leads each target to the project's libraries and no others."""
        rpaths = map(self._rpaths, self._outputs)
        if any(each.builds_with_install or each.build is None for each in rpaths):
            return True
        directories = list({os.path.dirname(output.path) for output in self._outputs.values()})
        recorded = (self._facts(name).get("IMPLICIT_LINK_DIRECTORIES", "") for name in _PREFERENCE)
        implicit = list_items(";".join(recorded))
        names = (name for directory in directories for name in list_dir(directory))
        has_cuda = any(".so" in name and catalog.is_cuda_library(name) for name in names)
        return has_cuda or self._items.explicit(directories, implicit) != directories

    def _predict_rule(self, directory: str, kind: LinkKind, code: Languages) -> LinkRule:
        variables = self._graph.declared.variables[directory]
        return predict_link_rule(variables, self._graph.context.configuration, kind, code, self._items)

    def _link(self, name: str) -> _Link:
        graph, row, closure = self._graph, self._graph.row(name), self._graph.closure(name)
        if unusual := _NOT_FOLLOWED & row.keys():
            raise Unsure(f"{name} sets {min(unusual)}")
        kind, names, output = KINDS[row["TYPE"]], graph.declared.named_by(name), self._outputs[name]
        code, sources = self._code(name, names)
        rule = self._rule(row["SOURCE_DIR"], kind, code)
        context = graph.context._replace(links=code.linked_as)
        for_configuration = row.get(f"LINK_FLAGS_{context.configuration.upper()}", "")
        flags = split_command(f"{row.get('LINK_FLAGS', '')} {for_configuration}")
        for option in certain_flags(graph.gather(name, closure, "LINK_OPTIONS", context)):
            flags += _option_words(option)
        link_dirs = tuple(certain(graph.gather(name, closure, "LINK_DIRECTORIES", context)))
        items, rpaths = self._alike(list(filter(self._items.words, closure))), self._rpaths(name)
        words = (rule.first, rule.last, flags, link_dirs, rpaths.build or (), items)
        has_a_place = any(map(self._depends_on_place, words)) or catalog.is_cuda_library(output.path)
        return _Link(
            kind=kind,
            language=code.linked_as,
            rule=rule,
            flags=flags,
            link_dirs=link_dirs + rule.link_dirs,
            items=items,
            indirect=self._indirect(items),
            rpaths=rpaths,
            names=frozenset(self._alike([x for x in names if x in self._outputs or not graph.is_built(x)])),
            sources=sources,
            cuda_flags=frozenset(
                flag
                for each in self._commands.linked_into(name)
                for command in each.compiles
                for flag in (command.flags if command.language == "CUDA" else ())
                if not flag.startswith(("-D", "-I", "/"))
            ),
            has_libraries=bool(closure),
            has_soname=bool(output.soname) and not is_on(row.get("NO_SONAME", "")),
            place=output.path if has_a_place or self._places_matter else "",
        )

    def _alike(self, items: list[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._stands_for.get(item, item) for item in items))

    def _indirect(self, items: tuple[str, ...]) -> tuple[str, ...]:
        found: list[str] = []
        for item in (item for item in items if self._graph.type(item) == "SHARED_LIBRARY"):
            found += self._items.private_libraries(item)
            found += self._links[item].indirect if item in self._links else ()
        return self._alike(found)

    def _read_rpaths(self, name: str) -> _Rpaths:
        graph, row, variables = self._graph, self._graph.row(name), self._graph.variables(name)
        skips_all = is_on(variables.get("CMAKE_SKIP_RPATH", ""))
        skips_build = skips_all or is_on(row.get("SKIP_BUILD_RPATH", ""))
        skips_install = skips_all or is_on(variables.get("CMAKE_SKIP_INSTALL_RPATH", ""))
        return _Rpaths(
            build=None if skips_build else tuple(list_items(graph.value(name, "BUILD_RPATH"))),
            install=() if skips_install else tuple(list_items(graph.value(name, "INSTALL_RPATH"))),
            install_uses_link_path=not skips_install and is_on(row.get("INSTALL_RPATH_USE_LINK_PATH", "")),
            builds_with_install=is_on(row.get("BUILD_WITH_INSTALL_RPATH", "")),
        )

    def _code(self, name: str, names: frozenset[str]) -> tuple[Languages, tuple[Sources, ...]]:
        """Return a target's languages and sources, with those of the static code that it links."""
        graph, compiles = self._graph, self._compiles
        own, sources = compiles.with_objects(name)
        others: set[str] = set()
        for item in (item for item in graph.closure(name) if graph.type(item) == "STATIC_LIBRARY"):
            if graph.is_built(item):
                languages, more = compiles.with_objects(item)
                others |= languages
                sources += more if item in names else ()
            else:
                others.update(list_items(graph.imported(item, "LINK_INTERFACE_LANGUAGES")))
        chosen = graph.row(name).get("LINKER_LANGUAGE")
        candidates = {chosen} if chosen else own | (others & {"CXX", "CUDA"})
        language = max(candidates, key=lambda each: _PREFERENCE.get(each, 0), default="ASM")
        if language == "ASM" or (own | others | candidates) - _PREFERENCE.keys():
            raise Unsure(f"{name} is not a C, C++ or CUDA target")
        # Without their owner and flags, so that targets which differ in nothing else are alike.
        alike = (Sources(x.language, x.directory, "", "", x.includes, x.system_includes) for x in sources)
        code = Languages(language, frozenset(own | others), graph.value(name, "CUDA_RUNTIME_LIBRARY"))
        return code, tuple(dict.fromkeys(alike))

    def _target(self, link: _Link, group: list[str], step: int) -> Target:
        facts, implicit, explicit = self._facts(link.language), link.rule.implicit_dirs, self._items.explicit
        indirect = [item for item in link.indirect if item not in link.items][::step]
        passes_stubs_on = facts.get("COMPILER_LINKER_ID") == "GNU"
        stubs = filter(self._items.is_stub, indirect if passes_stubs_on else ())
        items = [*link.items, *stubs][::step]
        link_dirs = explicit(link.link_dirs[::step], implicit)
        computed = explicit([*link_dirs, *self._items.runtime_dirs(items)], implicit)
        has_runpath = link.has_libraries or link.rpaths.build
        rpath, install = self._search_paths(link.rpaths, computed if has_runpath else [])
        rpath_link = ":".join(explicit(self._items.runtime_dirs(indirect), implicit))
        output = self._outputs[group[0]]
        return Target(
            name=group[0],
            kind=link.kind,
            path=output.path,
            soname=output.soname if link.has_soname else None,
            language=link.language,
            compiler=link_driver(link.language, facts),
            directory=self._directory.path,
            flags=link.rule.first + link.flags,
            libraries=(
                *(f"-L{each}" for each in link_dirs),
                *(("-Xlinker", "-rpath", "-Xlinker", rpath) if rpath else ()),
                *(word for item in items for word in self._items.words(item)),
                *(("-Xlinker", "-rpath-link", "-Xlinker", rpath_link) if rpath_link else ()),
                *link.rule.last,
            ),
            names=link.names,
            sources=link.sources,
            implicit_dirs=implicit,
            install=install,
            alike=tuple(group[1:]),
            code=tuple(each.name for each in self._commands.linked_into(group[0])),
            device_link=self._commands.device_link(group[0]),
        )

    def _search_paths(self, rpaths: _Rpaths, computed: list[str]) -> tuple[str, Install]:
        """Return the RUNPATH in the build directory, and how installing changes it."""
        homes = (f"{self._directory.source}/", f"{self._directory.path}/")
        outside = [x for x in computed if rpaths.install_uses_link_path and not f"{x}/".startswith(homes)]
        installed = ":".join(dict.fromkeys([*rpaths.install, *outside]))
        directory = self._directory.value("SKBUILD_PLATLIB_DIR") + _SOMEWHERE
        if rpaths.builds_with_install:
            return installed, Install(directory)
        built = "" if rpaths.build is None else ":".join(dict.fromkeys([*rpaths.build, *computed]))
        built = built or (installed and _SOMEWHERE)  # CMake's padding, for installing to replace
        return built, Install(directory, built, installed)


def _depends_on_place(words: tuple[str, ...]) -> bool:
    """Return whether any of the words may hold $ORIGIN."""
    if relative := next(filter(_RELATIVE_PATH.search, words), None):
        raise Unsure(f"{relative} depends on the linker's working directory")
    return any("$" in word for word in words)


def _option_words(option: str) -> tuple[str, ...]:
    """Return the compiler's arguments for one of LINK_OPTIONS."""
    for_linker, text = option.startswith("LINKER:"), option.removeprefix("LINKER:")
    if text.startswith("SHELL:"):
        words = split_command(text.removeprefix("SHELL:"))
    else:
        words = tuple(text.split(",")) if for_linker else (text,)
    return (",".join(["-Wl", *words]),) if for_linker else words
