"""A model of glibc's ld.so: which file each name resolves to, and whether every symbol binds."""

import copy
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from ... import catalog, limits
from ...formats.elf.binary import CRASH, BadFile, Binary
from ...formats.elf.read import for_another_processor
from ...machine.files import Files
from ...machine.machine import Machine
from ...machine.rules import Rule, RuleKind
from ...machine.trace import Candidate, Effort, Resolution, Search, Step, Unbound
from .binding import could_come_from_unseen_code, missing_versions, undefined_symbols
from .glibc import Glibc

Chain = tuple[Binary, ...]
_TOKEN = re.compile(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)(?!\w))")
_FULL_PATH = Rule(RuleKind.FULL_PATH)
_PIE = "cannot dynamically load position-independent executable"


class Loader:
    """One ld.so in one environment. `assumed` are libraries to take as found where no search finds them."""

    def __init__(
        self, machine: Machine, files: Files, glibc: Glibc, assumed: Mapping[str, Binary] = {}
    ) -> None:
        self.machine = machine
        self.files = files
        self.glibc = glibc
        self._assumed = assumed
        self._prefixes = cache(self._prefixes_of)
        from_file = machine.fs.read_text("/etc/ld.so.preload").split()
        from_variable = re.findall(r"[^ :]+", machine.env.get("LD_PRELOAD", ""))
        self.preloads = [(Rule(RuleKind.LD_PRELOAD), name) for name in from_variable]
        self.preloads += [(Rule(RuleKind.LD_SO_PRELOAD), name) for name in from_file]

    def search(self, name: str, chain: Chain, program: Binary, rule: Rule = _FULL_PATH) -> Search:
        """Look for one name on behalf of the last of `chain`."""
        if "/" in name:
            candidates = [Candidate(rule, self._expand(name, chain[-1]))]
        else:
            candidates = list(self._candidates(name, chain, program))
        steps: list[Step] = []
        abandoned = None
        for index, (rule, path, in_subdir) in enumerate(candidates):
            if rule == abandoned:
                continue
            result = self._open(path) if path else None
            steps.append(Step(rule, path, result))
            untried = tuple(candidates[index + 1 :]) if result else ()
            if isinstance(result, Binary):
                return Search(name, chain, tuple(steps), found=result, untried=untried)
            if result and result.loader == "fail":
                return Search(name, chain, tuple(steps), obstacle=result, untried=untried)
            if result and result.loader == "abandon" and not in_subdir:
                abandoned = rule
        if assumed := self._assumed.get(name):
            steps.append(Step(Rule(RuleKind.ASSUMED), assumed.path, assumed))
        return Search(name, chain, tuple(steps), found=assumed)

    def _open(self, path: str) -> Binary | BadFile | None:
        result = self.files.open(path)
        if isinstance(result, Binary) and result.arch != self.glibc.arch:
            return for_another_processor(path)
        if isinstance(result, Binary) and result.is_program:
            return BadFile(path, "a program", "fail", _PIE)
        return result

    def _candidates(self, name: str, chain: Chain, program: Binary) -> Iterator[Candidate]:
        requester = chain[-1]
        if requester.runpath is None:
            for ancestor in dict.fromkeys([*reversed(chain), program]):
                if ancestor.runpath is None and ancestor.rpath:
                    yield from self._in(Rule(RuleKind.RPATH, ancestor.title), ancestor.rpath, ancestor, name)
        library_path = self.machine.env.get("LD_LIBRARY_PATH", "").replace(";", ":")
        yield from self._in(Rule(RuleKind.LD_LIBRARY_PATH), library_path, program, name)
        yield from self._in(Rule(RuleKind.RUNPATH, requester.title), requester.runpath or "", requester, name)
        cached, defaults = self.glibc.cached(name), self.glibc.directories
        if requester.no_default_dirs:
            hidden = cached and cached.startswith(tuple(f"{each}/" for each in defaults))
            yield Candidate(Rule(RuleKind.LD_SO_CACHE), None if hidden else cached)
        else:
            yield Candidate(Rule(RuleKind.LD_SO_CACHE), cached)
            yield from self._in(Rule(RuleKind.BUILT_IN), ":".join(defaults), requester, name)

    def _in(self, rule: Rule, entries: str, owner: Binary, name: str) -> list[Candidate]:
        prefixes = self._prefixes(entries, owner if "$" in entries else None)
        return [Candidate(rule, prefix + name, in_subdir) for prefix, in_subdir in prefixes]

    def _prefixes_of(self, entries: str, owner: Binary | None) -> list[tuple[str, bool]]:
        prefixes: list[tuple[str, bool]] = []
        if entries.count(":") >= limits.PATH_ENTRIES:
            raise limits.exceeded("a search path", limits.PATH_ENTRIES, "entries")
        is_dir = self.files.disk.is_dir
        for entry in dict.fromkeys(entries.split(":")) if entries else ():
            directory = self._expand(entry, owner) if owner else self.machine.absolute(entry)
            if not entry.startswith(("/", "$")) and self.machine.fs.is_file(directory):
                break  # ld.so abandons a list at a relative entry that is a file
            subdirs = (os.path.join(directory, each, "") for each in self.glibc.subdirs if is_dir(directory))
            prefixes += [(each, True) for each in subdirs if is_dir(each)]
            prefixes.append((os.path.join(directory, ""), False))
        return prefixes

    def _expand(self, entry: str, owner: Binary) -> str:
        if "$" in entry:
            path = self.files.disk.real_path(owner.path) if owner.is_program else owner.path
            values = {**self.glibc.tokens, "ORIGIN": os.path.dirname(path)}
            entry = _TOKEN.sub(lambda match: values[match[1] or match[2]], entry)
        return self.machine.absolute(entry)


class Process:
    """A started program. With no `program`, an unknown one that has loaded nothing of interest."""

    def __init__(self, loader: Loader, program: Binary | None = None) -> None:
        self._loader = loader
        self._program_is_known = program is not None
        self._program = program or Binary("/", loader.glibc.arch, is_program=True)
        self._chosen: dict[str, Binary] = {}
        self._loaded: dict[object, Binary] = {self._program.identity: self._program}
        self._how: dict[str, Search] = {}  # the searches for what earlier calls loaded
        self._absent: set[str] = set()
        self._bound: frozenset[Binary] = frozenset()
        self._global: list[Binary] = []
        interpreter = loader.files.open(loader.glibc.interpreter)
        if isinstance(interpreter, Binary):
            self._admit(interpreter, os.path.basename(interpreter.path))
        self.started = Resolution(self._program)
        first = [(self._program,), *self._preload()]
        self._global = self._load(self.started, first, now=bool(loader.machine.env.get("LD_BIND_NOW")))

    def fork(self, loader: Loader | None = None) -> "Process":
        twin = copy.copy(self)
        twin._loader = loader or self._loader
        twin._chosen, twin._loaded, twin._how = dict(self._chosen), dict(self._loaded), dict(self._how)
        twin._absent, twin._global = set(self._absent), list(self._global)
        return twin

    def paths(self) -> list[str]:
        return [self._loader.files.disk.real_path(binary.path) for binary in self._loaded.values()]

    def dlopen(self, library: Binary, *, share: bool = False) -> Resolution:
        """Open a library by its path with RTLD_NOW, as Python and ggml do. `share` is RTLD_GLOBAL."""
        step = Step(Rule(RuleKind.EARLIER_LOAD), library.path, library)
        search = self._unless_refused(Search(library.soname or library.path, (library,), (step,), library))
        return self._dlopen(search, share) if search.found else Resolution(library, failed=[search])

    def has_loaded(self, name: str) -> bool:
        return name in self._chosen

    def find(self, name: str, caller: Binary) -> Search:
        """Return where a dlopen of a name by `caller` would lead, and load nothing."""
        return self._earlier(name, (caller,)) or self._search(name, (caller,))

    def find_need(self, name: str, chain: Chain) -> Search:
        """Return where opening the first of `chain` would find a dependency of the last."""
        return self._loader.search(name, chain, self._program)

    def dlopen_name(self, name: str, caller: Binary, *, share: bool = False) -> Resolution:
        """Open a library by its name, on behalf of `caller`.

        The caller's own search path finds the library, but the library's dependencies do not inherit it.
        """
        search = self.find(name, caller)
        if not search.found:
            return Resolution(caller, [search], [search])
        opened = self._dlopen(search, share)
        return Resolution(caller, [search, *opened.searches], opened.failed, opened.unbound)

    def _dlopen(self, search: Search, share: bool) -> Resolution:
        assert search.found
        resolution, is_new = Resolution(search.found), search.found.identity not in self._loaded
        trial = self.fork() if is_new else self  # a dlopen that fails leaves nothing loaded
        for name in search.name, search.found.soname or search.name:
            trial._how.setdefault(name, search)
        library = trial._admit(search.found, search.name)
        if is_new or share:
            closure = trial._load(resolution, [(library,)], now=True)
            trial._global += closure if share else []
        if resolution.works:
            vars(self).update(vars(trial))
        return resolution

    def _earlier(self, name: str, chain: Chain) -> Search | None:
        search = self._how.get(name)
        return replace(search, name=name, chain=chain, earlier=True) if search else None

    def _search(self, name: str, chain: Chain) -> Search:
        return self._unless_refused(self._loader.search(name, chain, self._program))

    def _unless_refused(self, search: Search) -> Search:
        """Return the search, as a failure if a dlopen would bring in a library marked `-z nodlopen`."""
        found, has_started = search.found, bool(self._global)
        if not (has_started and found and found.no_dlopen and found.identity not in self._loaded):
            return search
        refusal = BadFile(found.path, "marked nodlopen", "fail", "shared object cannot be dlopen()ed")
        steps = (*search.steps[:-1], search.steps[-1]._replace(result=refusal))
        return replace(search, steps=steps, found=None, obstacle=refusal)

    def _preload(self) -> Iterator[Chain]:
        for rule, name in self._loader.preloads:
            if name in self._chosen:
                continue
            search = self._loader.search(name, (self._program,), self._program, rule)
            if found := search.found:
                self._admit(found, name)
                step = Step(rule, found.path, found)
                self.started.searches.append(Search(found.soname or name, search.chain, (step,), found))
                self._how[name] = self.started.searches[-1]
                yield self._program, found
            elif search.obstacle and search.obstacle.loader_says == CRASH:  # any other failure is ignored
                search = replace(search, steps=(search.steps[-1]._replace(rule=rule),))
                self.started.searches.append(search)
                self.started.failed.append(search)

    def _admit(self, binary: Binary, name: str) -> Binary:
        binary = self._loaded.setdefault(binary.identity, binary)
        for alias in name, binary.soname or name:
            self._chosen.setdefault(alias, binary)
        return binary

    def _load(self, resolution: Resolution, first: Sequence[Chain], now: bool) -> list[Binary]:
        """Load breadth first, then bind what is new. Returns the closure."""
        closure = dict.fromkeys(chain[-1] for chain in first)
        new = [binary for binary in closure if binary not in self._bound]
        queue = deque(first)
        reported: set[str] = set()
        effort = Effort()
        while queue:
            chain = queue.popleft()
            for name in (*chain[-1].filters, *chain[-1].needed):
                if name not in reported and self._global and (earlier := self._earlier(name, chain)):
                    reported.add(name)
                    resolution.searches.append(earlier)
                elif name not in self._chosen and name not in self._absent:
                    search = effort.count(self._search(name, chain))
                    resolution.searches.append(search)
                    if not search.found:
                        resolution.failed.append(search)
                        self._absent.add(name)
                        continue
                    if search.found.identity not in self._loaded:
                        new.append(search.found)
                    self._admit(search.found, name)
                if (binary := self._chosen.get(name)) and binary not in closure:
                    closure[binary] = None
                    queue.append((*chain, binary))
        for search in resolution.searches:
            if search.found:
                self._how.setdefault(search.name, search)
                self._how.setdefault(search.found.soname or search.name, search)
        self._bound |= set(new)
        scope = [*self._global, *closure]
        for binary in new:
            unbound = self._unbound(binary, scope)
            resolution.unbound += [replace(symbol, lazy=False) if now else symbol for symbol in unbound]
        return list(closure)

    def _unbound(self, binary: Binary, scope: Sequence[Binary]) -> list[Unbound]:
        versions = list(missing_versions(binary, self._chosen))
        explained = {symbol.library for symbol in versions} | self._absent
        unread = {member.title for member in scope if member.planned}
        unseen_code = not self._program_is_known or bool(unread - {"libcuda.so.1"})
        lacks_a_library = not self._absent.isdisjoint(binary.needed)
        symbols = undefined_symbols(binary, self._chosen, scope, self._loader.files, linking=False)
        lacks_only_the_driver = not unseen_code and self._absent == {"libcuda.so.1"}

        def may_be_defined(symbol: Unbound) -> bool:
            if "libcuda.so.1" in unread and catalog.defines("libcuda.so.1", symbol.symbol or ""):
                return True  # the host's driver, as a container's runtime mounts it
            if lacks_only_the_driver and not catalog.is_cuda_symbol(symbol.symbol or ""):
                return False  # builders have no driver, and that must not hide an incompatible torch
            if lacks_a_library and not symbol.version:
                return True
            return bool(unseen_code or self._absent) and could_come_from_unseen_code(symbol)

        return versions + [x for x in symbols if x.library not in explained and not may_be_defined(x)]
