"""Predicts from the declarations the link line that CMake will write for each target."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ... import catalog
from ...cmake_values import is_on, list_items
from ...edits import LinkKind
from ...host import list_folder
from ..scene import Install, Sources, Target
from .commands import KINDS, link_driver, split_command
from .declared import Row
from .expressions import evaluate
from .graph import Graph, Unsure, certain, certain_flags
from .predicted_compiles import CompilePredictor

_PREFERENCE = {"ASM": 0, "C": 10, "CUDA": 15, "CXX": 30}  # the highest of a target's languages links it
_RULES = {"program": "LINK_EXECUTABLE", "shared": "CREATE_SHARED_LIBRARY", "module": "CREATE_SHARED_MODULE"}
_FLAG_NAMES = {"program": "EXE", "shared": "SHARED", "module": "MODULE"}
_NOT_FOLLOWED = ("LINKER_TYPE", "LINK_SEARCH_START_STATIC", "LINK_WHAT_YOU_USE")
_CROSS_COMPILES = re.compile(r"CMAKE_(SYSROOT\w*|\w+_COMPILER_(TARGET|EXTERNAL_TOOLCHAIN))")
_ACTS_ON_WHAT_FOLLOWS = re.compile(r"as-needed|-B(static|dynamic)|-d[ny]\b|-state|-static\b(?!-)")
_SHARED_LIBRARY = re.compile(r"/.*\.so(\.\d+)*")
_SOMEWHERE = "(install folder)"


class _Link(NamedTuple):
    """All that decides a link but the name and place of its output. Targets with equal ones fare alike."""

    kind: LinkKind
    language: str
    flags: tuple[str, ...]
    items: tuple[str, ...]
    last: tuple[str, ...]  # the words after the items
    link_folders: tuple[str, ...]
    implicit_folders: tuple[str, ...]
    build_rpath: tuple[str, ...] | None  # None where CMake adds no folders of its own
    install_rpath: tuple[str, ...]
    installs_link_path: bool
    links_with_install_rpath: bool
    names: frozenset[str]
    sources: tuple[Sources, ...]
    has_soname: bool
    place: str  # its path, where that could matter


class LinkPredictor:
    """Each target is taken to be installed in a folder of `prefix`, since install rules cannot be read."""

    def __init__(
        self,
        graph: Graph,
        compiles: CompilePredictor,
        language_facts: Callable[[str], Mapping[str, str]],
        homes: tuple[str, str],  # the top source and build folders
        prefix: str,
        is_multi_config: bool,
    ) -> None:
        self._graph = graph
        self._compiles = compiles
        self._facts = language_facts
        self._homes = homes
        self._install_folder = f"{prefix}/{_SOMEWHERE}"
        self._configuration = graph.context.configuration.upper()
        self._subfolder = f"/{graph.context.configuration}" if is_multi_config else ""
        self._real_path = cache(os.path.realpath)
        self._split = cache(split_command)
        self._of_folder = cache(self._from_variables)
        self._closures = {
            name: graph.closure(name) for name, row in graph.declared.targets.items() if row["TYPE"] in KINDS
        }
        self._outputs = {name: self._output(name) for name in self._closures}
        if len(set(self._outputs.values())) < len(self._outputs):
            raise Unsure("two targets seem to write one file")
        self._places_matter = self._do_places_matter()
        self._stands_for: dict[str, str] = {}
        self._groups: dict[_Link, list[str]] = {}
        self._behind: dict[str, tuple[str, ...]] = {}
        for name in self._dependencies_first():
            group = self._groups.setdefault(self._link(name), [])
            group.append(name)
            self._stands_for[name] = group[0]

    def targets(self, *, backwards: bool) -> list[Target]:
        """Return one target for each distinct link. `backwards` reverses what CMake itself puts in order."""
        return [self._target(link, group, backwards) for link, group in self._groups.items()]

    def library_names(self) -> set[str]:
        """Return the SONAMEs of all shared libraries. An empty PREFIX cannot be told from an absent one."""
        sonames = [soname for _, soname in self._outputs.values() if soname]
        return {*sonames, *(soname.removeprefix("lib") for soname in sonames)}

    def output_folders(self) -> set[str]:
        return {os.path.dirname(path) for path, _ in self._outputs.values()}

    def _dependencies_first(self) -> Iterator[str]:
        done: dict[str, bool] = {}
        stack = [(name, False) for name in reversed(self._closures)]
        while stack:
            name, is_expanded = stack.pop()
            if is_expanded:
                done[name] = True
                yield name
            elif name not in done:
                done[name] = False
                needs = [item for item in self._closures[name] if self._is_own_library(item)]
                if any(done.get(item) is False for item in needs):
                    raise Unsure(f"{name} is part of a cycle")
                stack += [(name, True), *((item, False) for item in needs)]

    def _is_own_library(self, item: str) -> bool:
        return item in self._closures and self._graph.type(item) == "SHARED_LIBRARY"

    def _do_places_matter(self) -> bool:
        """They do not while CMake's own RUNPATH leads each target to the project's libraries."""
        for name in self._closures:
            row = self._graph.row(name)
            if is_on(row.get("SKIP_BUILD_RPATH", "")) or is_on(row.get("BUILD_WITH_INSTALL_RPATH", "")):
                return True
        if any(is_on(row.get("CMAKE_SKIP_RPATH", "")) for row in self._graph.declared.variables.values()):
            return True
        names = (name for folder in self.output_folders() for name in list_folder(folder))
        return any(".so" in name and catalog.is_cuda_library(name) for name in names)

    def _property(self, row: Row, name: str) -> str:
        value = row.get(f"{name}_{self._configuration}") or row.get(name, "")
        return ";".join(certain(evaluate(value, self._graph.context))) if "$<" in value else value

    def _output(self, name: str) -> tuple[str, str | None]:
        """Return the path and the SONAME of a target's file."""
        row = self._graph.row(name)
        variables, kind = self._graph.declared.variables[row["SOURCE_DIR"]], KINDS[row["TYPE"]]
        where = "RUNTIME_OUTPUT_DIRECTORY" if kind == "program" else "LIBRARY_OUTPUT_DIRECTORY"
        folder = self._property(row, where)
        folder = folder or variables.get(
            "EXECUTABLE_OUTPUT_PATH" if kind == "program" else "LIBRARY_OUTPUT_PATH", ""
        )
        is_final = f"{where}_{self._configuration}" in row or "$<" in row.get(where, "")
        folder = os.path.join(variables["CMAKE_CURRENT_BINARY_DIR"], folder) + (
            "" if is_final else self._subfolder
        )
        folder = os.path.normpath(folder)
        if kind == "program":
            return f"{folder}/{name}", None
        base = self._property(row, "LIBRARY_OUTPUT_NAME") or self._property(row, "OUTPUT_NAME") or name
        postfix = row.get(f"{self._configuration}_POSTFIX", "")
        file = f"{row.get('PREFIX', 'lib')}{base}{postfix}{row.get('SUFFIX', '.so')}"
        version, abi = row.get("VERSION"), row.get("SOVERSION")
        if kind == "module" or not (version or abi):
            return f"{folder}/{file}", file if kind == "shared" else None
        return f"{folder}/{file}.{version or abi}", f"{file}.{abi or version}"

    def _link(self, name: str) -> _Link:
        graph, closure = self._graph, self._closures[name]
        row = graph.row(name)
        kind, variables = KINDS[row["TYPE"]], graph.declared.variables[row["SOURCE_DIR"]]
        if unusual := next((each for each in _NOT_FOLLOWED if each in row), None):
            raise Unsure(f"{name} sets {unusual}")
        names = graph.declared.named_by(name)
        language, languages, sources = self._code(name, names)
        runtime = self._property(row, "CUDA_RUNTIME_LIBRARY") if "CUDA" in languages else ""
        flags, last, implicit = self._of_folder(row["SOURCE_DIR"], kind, language, languages, runtime)
        context = graph.context._replace(links=language)
        flags += self._split(
            f"{row.get('LINK_FLAGS', '')} {row.get(f'LINK_FLAGS_{self._configuration}', '')}"
        )
        for option in certain_flags(graph.gather(name, closure, "LINK_OPTIONS", context)):
            flags += _option_words(option)
        link_folders = certain(graph.gather(name, closure, "LINK_DIRECTORIES", context))
        link_folders += list_items(variables.get(f"CMAKE_{language}_STANDARD_LINK_DIRECTORIES", ""))
        items = [self._stands_for.get(item, item) for item in closure if self._words_of(item, name)]
        skips = is_on(variables.get("CMAKE_SKIP_RPATH", ""))
        skips_install = skips or is_on(variables.get("CMAKE_SKIP_INSTALL_RPATH", ""))
        build_rpath = tuple(list_items(self._property(row, "BUILD_RPATH")))
        has_build_rpath = not skips and not is_on(row.get("SKIP_BUILD_RPATH", ""))
        path, soname = self._outputs[name]
        plain_words = (item for item in items if not graph.row(item))
        names_a_place = any(map(_depends_on_place, (*flags, *last, *build_rpath, *plain_words)))
        self._behind[name] = self._shared_libraries_behind(name)
        return _Link(
            kind=kind,
            language=language,
            flags=flags,
            items=tuple(dict.fromkeys(items)),
            last=last,
            link_folders=tuple(link_folders),
            implicit_folders=implicit,
            build_rpath=build_rpath if has_build_rpath and (build_rpath or closure) else None,
            install_rpath=() if skips_install else tuple(list_items(self._property(row, "INSTALL_RPATH"))),
            installs_link_path=not skips_install and is_on(row.get("INSTALL_RPATH_USE_LINK_PATH", "")),
            links_with_install_rpath=is_on(row.get("BUILD_WITH_INSTALL_RPATH", "")),
            names=frozenset(self._stands_for.get(each, each) for each in names if not self._is_code(each)),
            sources=sources,
            has_soname=bool(soname) and not is_on(row.get("NO_SONAME", "")),
            place=path if self._places_matter or names_a_place or catalog.is_cuda_library(path) else "",
        )

    def _is_code(self, item: str) -> bool:
        return self._graph.declared.get(item, "TYPE") in (
            "STATIC_LIBRARY",
            "OBJECT_LIBRARY",
            "INTERFACE_LIBRARY",
        )

    def _code(self, name: str, names: frozenset[str]) -> tuple[str, frozenset[str], tuple[Sources, ...]]:
        """Return the language that links a target, all those that it has code of, and that code."""
        graph, of = self._graph, self._compiles.of

        def with_objects(target: str) -> list[str]:
            linked = (item for item in graph.direct(target) if graph.type(item) == "OBJECT_LIBRARY")
            owners = [
                target,
                *(graph.declared.aliases.get(each, each) for each in of(target).objects_of),
                *linked,
            ]
            if foreign := next((owner for owner in owners if not graph.is_built(owner)), None):
                raise Unsure(f"{target} takes in the object files of {foreign}")
            return owners

        own = {language for owner in with_objects(name) for language in of(owner).languages}
        sources = [each for owner in with_objects(name) for each in of(owner).sources]
        others: set[str] = set()
        for item in self._closures[name]:
            if graph.type(item) == "STATIC_LIBRARY" and graph.is_built(item):
                others.update(language for owner in with_objects(item) for language in of(owner).languages)
                sources += of(item).sources if item in names else ()
            elif graph.type(item) == "STATIC_LIBRARY":
                others.update(list_items(graph.imported(item, "LINK_INTERFACE_LANGUAGES")))
        chosen = graph.row(name).get("LINKER_LANGUAGE")
        candidates = {chosen} if chosen else own | (others & {"CXX", "CUDA"})
        language = max(candidates, key=lambda each: _PREFERENCE.get(each, 0), default="ASM")
        if language == "ASM" or (own | others | candidates) - _PREFERENCE.keys():
            raise Unsure(f"{name} is not made of C, C++ and CUDA")
        # Without their owner, so that targets which differ in nothing else are alike.
        alike = (Sources(x.language, x.folder, "", "", x.includes, x.system_includes) for x in sources)
        return language, frozenset(own | others), tuple(dict.fromkeys(alike))

    def _from_variables(
        self, folder: str, kind: LinkKind, language: str, languages: frozenset[str], runtime: str
    ) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
        """Return the words before and after a link's items, and the folders that CMake takes for granted."""
        variables = self._graph.declared.variables[folder]
        if unusual := next(filter(_CROSS_COMPILES.fullmatch, variables), None):
            raise Unsure(f"{unusual} is set")

        def value(name: str) -> str:
            return variables.get(f"CMAKE_{name}", "")

        def flags(name: str) -> str:
            return f"{value(name)} {value(f'{name}_{self._configuration}')}"

        rule = value(f"{language}_{_RULES[kind]}") or (
            kind == "module" and value(f"{language}_{_RULES['shared']}")
        )
        if not rule or not rule.startswith("<CMAKE_") or ";" in rule:
            raise Unsure(f"{language} has a link rule of the project's own")
        before = [
            flags(f"{language}_FLAGS") if re.search("<(LANGUAGE_COMPILE_)?FLAGS>", rule) else "",
            value(
                f"{language}_LINK_FLAGS"
                if kind == "program"
                else f"SHARED_{_RULES[kind].rpartition('_')[2]}_CREATE_{language}_FLAGS"
            ),
            flags(f"{_FLAG_NAMES[kind]}_LINKER_FLAGS"),
        ]
        implicit = (*list_items(value("PLATFORM_IMPLICIT_LINK_DIRECTORIES")),)
        implicit += (*list_items(value(f"{language}_IMPLICIT_LINK_DIRECTORIES")),)
        known = list_items(value(f"{language}_IMPLICIT_LINK_LIBRARIES"))
        runtime = (runtime or value("CUDA_RUNTIME_LIBRARY_DEFAULT")).upper() if "CUDA" in languages else ""
        items = list_items(value(f"CUDA_RUNTIME_LIBRARY_LINK_OPTIONS_{runtime}"))
        folders: list[str] = []
        for other in sorted(languages - {language}):
            items += list_items(value(f"{other}_IMPLICIT_LINK_LIBRARIES"))
            folders += list_items(value(f"{other}_IMPLICIT_LINK_DIRECTORIES"))
        after = [f"-L{each}" for each in self._explicit(folders, implicit)]
        after += [word for item in items if item not in known for word in self._plain_words(item)]
        after += self._split(
            f"{value(f'{language}_STANDARD_LIBRARIES')} {re.sub(r'(-o )?<[A-Z_]+>', '', rule)}"
        )
        words = (word for word in self._split(" ".join(before)) if word != "-shared")
        return tuple(words), tuple(after), implicit

    def _explicit(self, folders: Sequence[str], implicit: tuple[str, ...]) -> list[str]:
        """Return the folders that CMake will name, which are those that it does not take for granted."""
        left_out = set(map(self._real_path, implicit))
        return [each for each in dict.fromkeys(folders) if self._real_path(each) not in left_out]

    def _words_of(self, item: str, user: str) -> tuple[str, ...]:
        """Return what an item puts on a link line. The project's own static code has no part in a search."""
        graph = self._graph
        if not graph.row(item):
            if _ACTS_ON_WHAT_FOLLOWS.search(item) and item.startswith("-"):
                raise Unsure(f"{user} has {item} among its libraries, whose order CMake decides")
            return self._plain_words(item)
        if graph.is_built(item) or graph.type(item) == "EXECUTABLE":
            return self._outputs[item][:1] if self._is_own_library(item) else ()
        if graph.type(item) == "INTERFACE_LIBRARY":
            name = graph.imported(item, "LIBNAME")
            return self._plain_words(name) if name else ()
        file = graph.imported(item, "LOCATION") or graph.imported(item, "IMPLIB")
        if not file.startswith("/") or graph.type(item) == "OBJECT_LIBRARY":
            raise Unsure(f"the imported target {item} has no library file")
        return (file,)

    def _plain_words(self, item: str) -> tuple[str, ...]:
        if item.startswith("/"):
            return (item,)
        if item.startswith("-"):
            return self._split(item)
        if not re.fullmatch(r"[\w+.:-]+", item) or re.search(r"\.(a|so[\d.]*)$", item):
            raise Unsure(f"CMake will rewrite the link item {item}")
        return (f"-l{item}",)

    def _shared_libraries_behind(self, name: str) -> tuple[str, ...]:
        """Return the shared library targets that those on a target's link line need, however deep."""
        graph = self._graph
        found: list[str] = []
        for item in self._closures[name]:
            if self._is_own_library(item):
                private = [each for each in graph.direct(item) if graph.type(each) == "SHARED_LIBRARY"]
                found += private
                found += (each for library in private for each in graph.interface(library))
                found += self._behind[item]
            elif graph.type(item) == "SHARED_LIBRARY":
                found += list_items(graph.imported(item, "LINK_DEPENDENT_LIBRARIES"))
        shared = (
            each for each in found if graph.type(each) == "SHARED_LIBRARY" or _SHARED_LIBRARY.fullmatch(each)
        )
        return tuple(dict.fromkeys(self._stands_for.get(each, each) for each in shared))

    def _is_stub(self, item: str) -> bool:
        """From CMake 3.29, FindCUDAToolkit imports a stub as a library with no file to run."""
        is_imported = self._graph.row(item) and not self._graph.is_built(item)
        return bool(is_imported) and not self._graph.imported(item, "LOCATION")

    def _folders_of(self, items: Sequence[str], user: str) -> list[str]:
        files = (word for item in items if not self._is_stub(item) for word in self._words_of(item, user))
        own = {self._outputs[item][0] for item in items if self._is_own_library(item)}
        return [os.path.dirname(file) for file in files if file in own or _SHARED_LIBRARY.fullmatch(file)]

    def _target(self, link: _Link, group: list[str], backwards: bool) -> Target:
        name, step = group[0], -1 if backwards else 1
        facts, implicit = self._facts(link.language), link.implicit_folders
        behind = [item for item in self._behind[name] if item not in link.items]
        stubs = list(filter(self._is_stub, behind)) if facts.get("COMPILER_LINKER_ID") == "GNU" else []
        items = [*link.items, *stubs][::step]
        computed = self._explicit([*link.link_folders[::step], *self._folders_of(items, name)], implicit)
        outside = [
            each for each in computed if not f"{each}/".startswith(tuple(f"{x}/" for x in self._homes))
        ]
        installed = [*link.install_rpath, *(outside if link.installs_link_path else ())]
        built = [] if link.build_rpath is None else [*link.build_rpath, *computed]
        built = built or [f"/{_SOMEWHERE}"] * bool(installed)  # CMake's padding, for installing to replace
        rpath = ":".join(dict.fromkeys(installed if link.links_with_install_rpath else built))
        rpath_link = ":".join(self._explicit(self._folders_of(behind[::step], name), implicit))
        path, soname = self._outputs[name]
        return Target(
            name=name,
            kind=link.kind,
            path=path,
            soname=soname if link.has_soname else None,
            language=link.language,
            compiler=link_driver(link.language, facts),
            folder=self._homes[1],
            flags=link.flags,
            libraries=(
                *(f"-L{each}" for each in self._explicit(link.link_folders[::step], implicit)),
                *(("-Xlinker", "-rpath", "-Xlinker", rpath) if rpath else ()),
                *(word for item in items for word in self._words_of(item, name)),
                *(("-Xlinker", "-rpath-link", "-Xlinker", rpath_link) if rpath_link else ()),
                *link.last,
            ),
            names=link.names,
            sources=link.sources,
            implicit_folders=implicit,
            install=Install(
                self._install_folder, "" if link.links_with_install_rpath else rpath, ":".join(installed)
            ),
            alike=tuple(group[1:]),
        )


def _depends_on_place(word: str) -> bool:
    if re.search(r"^@|(^-L|rpath[=,]|rpath-link[=,])[^/$]|^\.", word):
        raise Unsure(f"{word} depends on the folder that the link runs in")
    return "$" in word


def _option_words(option: str) -> tuple[str, ...]:
    """Return the compiler's arguments for one of LINK_OPTIONS."""
    for_linker, text = option.startswith("LINKER:"), option.removeprefix("LINKER:")
    if text.startswith("SHELL:"):
        words = split_command(text.removeprefix("SHELL:"))
    else:
        words = tuple(text.split(",")) if for_linker else (text,)
    return (",".join(["-Wl", *words]),) if for_linker else words
