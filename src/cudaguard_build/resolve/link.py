"""A model of one link: the binary that it will write, and whether it succeeds."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from .. import catalog
from ..elf.binary import BadFile, Binary
from .binding import could_come_from_unseen_code, missing_versions, undefined_symbols
from .link_inputs import InputFinder, Resolved
from .link_line import LinkLine
from .linker import places_for_dependency
from .trace import Resolution, Search, Step, Unbound

Uses = Callable[[list[Resolved]], list[Resolved]]


@dataclass
class Linked:
    resolution: Resolution  # its root is the planned output
    inputs: list[Resolved]


def link(output: Binary, line: LinkLine, finder: InputFinder, uses: Uses = list) -> Linked:
    """`output` gives the path and names. `uses` picks the shared inputs that the new code calls into."""
    inputs = list(finder.resolve(line))
    shared = [found for found in inputs if found.library]
    used = {found.name for found in uses(shared)}
    libraries = {found.name: found.library for found in reversed(shared) if found.library}
    kept = dict.fromkeys(found.name for found in shared if found.name in used or not found.item.as_needed)
    from_variable = finder.host.entries("LD_RUN_PATH") if finder.linker.flavour in ("bfd", "gold") else []
    search_path = ":".join(dict.fromkeys(line.rpath or from_variable)) or None
    new_dtags = finder.linker.new_dtags if line.new_dtags is None else line.new_dtags
    planned = replace(
        output,
        is_program=not line.shared,
        needed=tuple(kept),
        rpath=None if new_dtags else search_path,
        runpath=search_path if new_dtags else None,
        interpreter=line.interpreter,
        no_default_folders="nodefaultlib" in line.keywords,
        no_dlopen="nodlopen" in line.keywords,
        version_needs={name: tuple(sorted(libraries[name].versions)) for name in kept if name in used},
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
        libraries = [self._chosen[name] for name in self._output.needed]
        if self._finder.linker.flavour == "bfd":
            libraries = self._closure(libraries)
        else:  # gold and lld never search, and excuse a library whose needs are not all on the line
            libraries = [library for library in libraries if set(library.needed) <= self._chosen.keys()]
        scope = list(self._chosen.values())
        breaking: set[str] = set()
        for library in libraries:
            absent = self._absent.keys() & library.needed
            if library.planned:
                breaking |= absent - library.unused
                self._resolution.unbound += self._versions_lost(library)
            disk = self._finder.files.disk
            for symbol in undefined_symbols(library, self._chosen, scope, disk, linking=True):
                if symbol.library in absent or (absent and not symbol.library):
                    breaking |= {symbol.library} if symbol.library else absent
                elif not could_come_from_unseen_code(symbol):
                    self._resolution.unbound.append(symbol)
        self._resolution.failed += [search for name, search in self._absent.items() if name in breaking]

    def _versions_lost(self, library: Binary) -> list[Unbound]:
        """Unlike ld.so, a linker does not let a library with no versions stand in for one with them."""
        lost = list(missing_versions(library, self._chosen))
        for name, versions in library.version_needs.items():
            provider = self._chosen.get(name)
            if versions and provider and not provider.planned and not provider.versions:
                lost.append(Unbound(library, name, None, versions[0]))
        return lost

    def _closure(self, direct: list[Binary]) -> list[Binary]:
        closure = dict.fromkeys(direct)
        queue: deque[tuple[Binary, ...]] = deque((self._output, library) for library in direct)
        while queue:
            chain = queue.popleft()
            for name in chain[-1].needed:
                # A name that one library cannot find may yet be found through the RUNPATH of another.
                if name not in self._chosen:
                    search = self._search(name, chain)
                    if search.found:
                        self._chosen[name] = search.found
                        self._resolution.searches.append(search)
                        self._absent.pop(name, None)
                    else:
                        self._absent.setdefault(name, search)
                if (library := self._chosen.get(name)) and library not in closure:
                    closure[library] = None
                    queue.append((*chain, library))
        self._resolution.searches += self._absent.values()
        return list(closure)

    def _search(self, name: str, chain: tuple[Binary, ...]) -> Search:
        finder = self._finder
        candidates = list(places_for_dependency(name, chain[-1], self._line, finder.linker, finder.host))
        steps: list[Step] = []
        second_choice = None
        for index, (rule, path) in enumerate(candidates):
            result = finder.files.open(path) if path else None
            if isinstance(result, Binary) and result.machine != finder.linker.machine:
                result = BadFile(result.path, "for another processor", "skip")
            steps.append(Step(rule, path, result))
            if isinstance(result, Binary):
                search = Search(name, chain, tuple(steps), result, untried=tuple(candidates[index + 1 :]))
                if _suits_first_pass(result, self._output.linked_against):
                    return search
                second_choice = second_choice or search
        return second_choice or Search(name, chain, tuple(steps))


def _suits_first_pass(library: Binary, on_the_line: Mapping[str, Binary]) -> bool:
    """GNU ld first passes over a library that needs others but not libc, or another major of an input."""
    if library.needed and not any(name.startswith("libc.so") for name in library.needed):
        return False
    for name in library.needed:
        stem = re.match(r".*?\.so\.", name)
        if stem and name not in on_the_line and any(other.startswith(stem[0]) for other in on_the_line):
            return False
    return True
