"""A model of one link: the binary that it will write, and whether it succeeds."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ... import catalog
from ...formats.elf.binary import BadFile, Binary
from ...formats.elf.symbols import Reference, SymbolTable
from ...machine.trace import Effort, Resolution, Search, Step, Unbound
from .binding import could_come_from_unseen_code, missing_versions, satisfies, undefined_symbols
from .link_inputs import InputFinder, Resolved
from .link_line import LinkLine
from .linker import places_for_dependency

Uses = Callable[[list[Resolved]], list[Resolved]]


@dataclass
class Linked:
    resolution: Resolution  # its root is the planned output
    inputs: list[Resolved]


def link(output: Binary, line: LinkLine, finder: InputFinder, uses: Uses = list) -> Linked:
    """Simulate the link of `output`. `uses` picks the shared inputs that the new code calls into."""
    inputs = list(finder.resolve(line))
    shared = [found for found in inputs if found.library]
    if finder.linker.flavour == "mold":  # which ignores a second file with the same SONAME altogether
        firsts = {found.name: found for found in reversed(shared)}
        shared = [found for found in shared if firsts[found.name] is found]
    called = set(uses(shared))
    used = {found.name for found in called}
    staying = [found for found in shared if not found.item.as_needed or found in called]
    ranked = shared  # of two files with one SONAME, the first counts
    if finder.linker.flavour == "bfd":
        staying = _kept_by_as_needed(shared, set(staying))
        ranked = [*staying, *shared]
    libraries: dict[str, Binary] = {}
    for found in ranked:
        assert found.library
        libraries.setdefault(found.name, found.library)
    kept = dict.fromkeys(found.name for found in staying)
    from_variable = finder.machine.entries("LD_RUN_PATH") if finder.linker.flavour == "bfd" else []
    search_path = ":".join(dict.fromkeys(line.rpath or from_variable)) or None
    new_dtags = finder.linker.new_dtags if line.new_dtags is None else line.new_dtags
    planned = replace(
        output,
        is_program=not line.shared,
        needed=tuple(kept),
        rpath=None if new_dtags else search_path,
        runpath=search_path if new_dtags else None,
        interpreter=line.interpreter,
        no_default_dirs="nodefaultlib" in line.keywords,
        no_dlopen="nodlopen" in line.keywords,
        version_needs={
            name: output.version_needs.get(name) or tuple(sorted(libraries[name].versions))
            for name in kept
            if name in used
        },
        measured=frozenset(output.version_needs),
        linked_against=libraries,
        unused=frozenset(kept) - used,
    )
    resolution = Resolution(planned)
    for found in inputs:
        search = Search(found.name, (planned,), found.steps, found.library, found.obstacle, direct=True)
        if found.library:
            resolution.searches.append(search)
        # Other missing inputs may be written by the build itself.
        elif not found.archive and catalog.is_cuda_library(found.name):
            resolution.searches.append(search)
            resolution.failed.append(search)
    lenient = line.shared if line.allow_shlib_undefined is None else line.allow_shlib_undefined
    if not lenient and finder.linker.flavour != "mold":
        _Verifier(resolution, line, finder).run()
    return Linked(resolution, inputs)


def _kept_by_as_needed(shared: list[Resolved], sure: set[Resolved]) -> list[Resolved]:
    """Return the libraries that --as-needed keeps, with any that an earlier one calls but does not list."""
    staying: list[Resolved] = []
    for found in shared:
        if found in sure or _is_called_implicitly(found, [each.library for each in staying if each.library]):
            staying.append(found)
    return staying


def _is_called_implicitly(found: Resolved, earlier: list[Binary]) -> bool:
    assert found.library
    if not found.library.symbols or any(found.name in library.needed for library in earlier):
        return False
    wanted = _left_undefined(tuple(library.symbols for library in earlier if library.symbols))
    return len(found.library.symbols.lacking(wanted, linking=True)) < len(wanted)


@lru_cache(64)  # most links of a project start with the same libraries
def _left_undefined(tables: tuple[SymbolTable, ...]) -> list[Reference]:
    wanted = [each for table in tables for each in table.references if not each.weak]
    for table in tables:
        wanted = table.lacking(wanted, linking=True)
    return wanted


class _Verifier:
    """Checks that the shared libraries of a link have what they need, as far as this linker does."""

    def __init__(self, resolution: Resolution, line: LinkLine, finder: InputFinder) -> None:
        self._resolution = resolution
        self._output = resolution.root
        self._line = line
        self._finder = finder
        self._chosen = dict(self._output.linked_against)
        self._absent: dict[str, Search] = {}

    def run(self) -> None:
        if self._finder.linker.flavour == "bfd":
            direct = [self._chosen[name] for name in self._output.needed]
            scope = libraries = self._closure(direct)
        else:  # gold and lld never search, and check any library whose needs are all on the line
            scope = direct = list(self._chosen.values())
            libraries = [library for library in direct if set(library.needed) <= self._chosen.keys()]
        breaking = {name for name, x in self._absent.items() if x.obstacle and x.obstacle.kind == "corrupt"}
        for library in libraries:
            absent = self._absent.keys() & library.needed
            if library.planned:
                breaking |= absent - library.unused
                self._resolution.unbound += self._versions_lost(library)
            for symbol in undefined_symbols(library, self._chosen, scope, self._finder.files, linking=True):
                if self._is_excused(symbol, direct):
                    continue
                if symbol.library in absent or (absent and not symbol.library):
                    breaking |= {symbol.library} if symbol.library else absent
                elif not could_come_from_unseen_code(symbol):
                    self._resolution.unbound.append(symbol)
        self._resolution.failed += [search for name, search in self._absent.items() if name in breaking]

    def _is_excused(self, symbol: Unbound, direct: list[Binary]) -> bool:
        flavour = self._finder.linker.flavour
        if flavour == "bfd":  # here alone, it accepts a hidden first version as ld.so does
            is_indirect = symbol.requester not in direct
            return is_indirect and not symbol.version and any(satisfies(each, symbol) for each in direct)
        # gold checks only the first reference to a symbol. LLD uses it to decide whether the symbol is weak.
        library, is_weak = self._first_references[symbol.symbol, symbol.version]
        return is_weak or (flavour == "gold" and library is not symbol.requester)

    @cached_property
    def _first_references(self) -> dict[tuple[str | None, str | None], tuple[Binary, bool]]:
        return {
            (reference.name, reference.version): (library, reference.weak)
            for library in reversed(self._chosen.values())
            for reference in (library.symbols.references if library.symbols else ())
        }

    def _versions_lost(self, library: Binary) -> list[Unbound]:
        """Return the versions that a planned library needs and does not get.

        Unlike ld.so, a linker does not let a library with no versions stand in for one with them.
        """
        lost = list(missing_versions(library, self._chosen))
        for name, versions in library.version_needs.items():
            provider = self._chosen.get(name)
            if versions and provider and not provider.planned and not provider.versions:
                lost.append(Unbound(library, name, None, versions[0]))
        return lost

    def _closure(self, direct: list[Binary]) -> list[Binary]:
        closure, effort = dict.fromkeys(direct), Effort()
        queue: deque[tuple[Binary, ...]] = deque((self._output, library) for library in direct)
        while queue:
            chain = queue.popleft()
            for name in chain[-1].needed:
                # Each name is looked for once, so the RUNPATH of a later library that needs it is no help.
                if name not in self._chosen and name not in self._absent:
                    search = effort.count(self._search(name, chain))
                    if search.found:
                        # A file with the SONAME of one on the line is not read.
                        twins = (each for each in direct if each.soname == (search.found.soname or name))
                        self._chosen[name] = next(twins, search.found)
                        self._resolution.searches.append(search)
                    else:
                        self._absent[name] = search
                if (library := self._chosen.get(name)) and library not in closure:
                    closure[library] = None
                    queue.append((*chain, library))
        self._resolution.searches += self._absent.values()
        return list(closure)

    def _search(self, name: str, chain: tuple[Binary, ...]) -> Search:
        finder = self._finder
        candidates = list(places_for_dependency(name, chain[-1], self._line, finder.linker, finder.machine))
        steps: list[Step] = []
        second_choice = None
        for index, (rule, path, _) in enumerate(candidates):
            result = finder.open(path) if path else None
            steps.append(Step(rule, path, result))
            untried = tuple(candidates[index + 1 :]) if result else ()
            if isinstance(result, BadFile) and result.kind in ("corrupt", "hollow"):
                return Search(name, chain, tuple(steps), obstacle=result, untried=untried)
            if isinstance(result, Binary):
                search = Search(name, chain, tuple(steps), result, untried=untried)
                if _suits_first_pass(result, self._output.linked_against):
                    return search
                second_choice = second_choice or search
        return second_choice or Search(name, chain, tuple(steps))


def _suits_first_pass(library: Binary, on_the_line: Mapping[str, Binary]) -> bool:
    """Return whether GNU ld takes a library on its first pass.

    That pass skips a library that needs others but not libc, or that needs another major of an input.
    """
    if library.needed and not any(name.startswith("libc.so") for name in library.needed):
        return False
    for name in library.needed:
        stem = re.match(r".*?\.so\.", name)
        if stem and name not in on_the_line and any(other.startswith(stem[0]) for other in on_the_line):
            return False
    return True
