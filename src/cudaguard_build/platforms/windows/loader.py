"""A model of the DLL loader: which file each name resolves to, and whether it has every export.

The orders are those of Microsoft's "Dynamic-link library search order", with safe search mode on.
"""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum

from ... import limits
from ...formats.elf.binary import BadFile, Binary
from ...formats.pe.file import NOT_A_DLL, PeFile
from ...machine.files import Files
from ...machine.machine import Machine
from ...machine.rules import Rule, RuleKind
from ...machine.trace import Candidate, Effort, Resolution, Search, Step
from .exports import missing_exports
from .files import path_key
from .system_dlls import is_part_of_windows, is_vc_runtime, system_dirs

Places = Sequence[tuple[Rule, str]]


class Flags(Enum):
    """How a DLL is opened. The value is that of LoadLibraryEx."""

    NONE = 0  # also the start of a program, and ctypes with winmode=0
    ALTERED_SEARCH_PATH = 8
    DEFAULT_DIRS = 0x1000
    DLL_LOAD_DIR = 0x1100  # with the default directories: an import, and ctypes with a path


class DllProcess:
    """A started program. `assumed` are DLLs to take as found where no search finds them, in lower case."""

    def __init__(
        self, machine: Machine, files: Files, program: Binary, assumed: Mapping[str, Binary] = {}
    ) -> None:
        self._machine, self._files, self._program = machine, files, program
        self.assumed = assumed
        self.path: tuple[str, ...] = tuple(filter(None, machine.entries("PATH")))
        self.added: tuple[str, ...] = ()  # by AddDllDirectory; the last comes first
        self.dll_directory: str | None = None  # by SetDllDirectory
        self.has_default_dirs = False  # SetDefaultDllDirectories has been called
        self._loaded: dict[str, Search] = {}  # by name in lower case
        self._opened: set[str] = set()  # the paths of the loaded DLLs
        if len(self.path) > limits.PATH_ENTRIES:
            raise limits.exceeded("a search path", limits.PATH_ENTRIES, "entries")
        self.started = Resolution(program)
        self._load(self.started, self._places(Flags.NONE, None))

    def fork(self) -> "DllProcess":
        twin = copy.copy(self)
        twin._loaded, twin._opened = dict(self._loaded), set(self._opened)
        return twin

    def paths(self) -> list[str]:
        return sorted(self._opened)

    def has_loaded(self, name: str) -> bool:
        return name.lower() in self._loaded

    def add_dll_directory(self, directory: str) -> None:
        self.added = (os.path.normpath(directory), *self.added)

    def find(self, name: str, caller: Binary, flags: Flags = Flags.NONE) -> Search:
        """Return where opening a name would lead, and load nothing."""
        if is_part_of_windows(name):
            system = Binary(os.path.join(system_dirs(self._machine)[0], name), caller.arch)
            return Search(name, (caller,), (Step(Rule(RuleKind.SYSTEM), system.path, system),), system)
        return self._search(name, (caller,), self._places(flags, None))

    def find_need(self, name: str, chain: tuple[Binary, ...]) -> Search:
        """Return the search for a dependency of the last of `chain`, in the directory of the first alone."""
        places = self._places(Flags.DLL_LOAD_DIR, os.path.dirname(chain[0].path))
        return self._search(name, chain, places[:1])

    def dlopen(
        self, library: Binary, *, share: bool = False, flags: Flags = Flags.DLL_LOAD_DIR
    ) -> Resolution:
        """Open a DLL by its path, by default as Python does. Windows has nothing like `share`."""
        step = Step(Rule(RuleKind.EARLIER_LOAD), library.path, usable := self._usable(library))
        if isinstance(usable, BadFile):
            return Resolution(library, failed=[Search(library.title, (library,), (step,), obstacle=usable)])
        search = Search(os.path.basename(library.path), (library,), (step,), library)
        return self._open(search, self._places(flags, os.path.dirname(library.path)))

    def dlopen_name(
        self, name: str, caller: Binary, *, share: bool = False, flags: Flags = Flags.NONE
    ) -> Resolution:
        """Open a DLL by its name, as `caller` or its delay imports do."""
        search = self.find(name, caller, flags)
        if not search.found:
            return Resolution(caller, [search], [search])
        opened = self._open(search, self._places(flags, None))
        unbound = [*missing_exports(self._files, caller, name, search.found), *opened.unbound]
        return Resolution(caller, [search, *opened.searches], opened.failed, unbound)

    def _open(self, search: Search, places: Places) -> Resolution:
        assert search.found
        resolution = Resolution(search.found)
        if path_key(search.found.path) not in self._opened and not self._is_trusted(search.found):
            trial = self.fork()  # a load that fails leaves nothing loaded
            trial._admit(search)
            trial._load(resolution, places)
            if resolution.works:
                self._loaded, self._opened = trial._loaded, trial._opened
        return resolution

    def _admit(self, search: Search) -> None:
        assert search.found
        self._loaded.setdefault(search.name.lower(), search)
        self._opened.add(path_key(search.found.path))

    def _load(self, resolution: Resolution, places: Places) -> None:
        """Load the root's dependencies. All use the same search path, so the order does not matter."""
        searches: dict[str, Search] = {}
        chains: list[tuple[Binary, ...]] = [(resolution.root,)]
        effort = Effort()
        for chain in chains:
            for name in (each for each in chain[-1].needed if not is_part_of_windows(each)):
                if name.lower() not in searches:
                    search = searches[name.lower()] = effort.count(self._search(name, chain, places))
                    resolution.searches.append(search)
                    if not search.found:
                        resolution.failed.append(search)
                    elif not search.earlier:
                        self._admit(search)
                        chains += [] if self._is_trusted(search.found) else [(*chain, search.found)]
                search = searches[name.lower()]
                if search.found and not self._is_trusted(search.found):
                    resolution.unbound += missing_exports(self._files, chain[-1], search.name, search.found)

    def _search(self, name: str, chain: tuple[Binary, ...], places: Places) -> Search:
        if earlier := self._loaded.get(name.lower()):
            return replace(earlier, name=name, chain=chain, earlier=True)
        candidates = [Candidate(rule, os.path.join(directory, name)) for rule, directory in places]
        steps: list[Step] = []
        for index, (rule, path, _) in enumerate(candidates):
            assert path
            result = self._files.open(path)
            steps.append(Step(rule, path, result := self._usable(result) if result else None))
            untried = tuple(candidates[index + 1 :]) if result else ()
            if isinstance(result, Binary):
                return Search(name, chain, tuple(steps), found=result, untried=untried)
            if result and result.loader == "fail":
                return Search(name, chain, tuple(steps), obstacle=result, untried=untried)
        if assumed := self.assumed.get(name.lower()):
            steps.append(Step(Rule(RuleKind.ASSUMED), assumed.path, assumed))
        return Search(name, chain, tuple(steps), found=assumed)

    def _usable(self, file: Binary | BadFile) -> Binary | BadFile:
        # On Windows for Arm, the system's DLLs serve x86-64 programs too.
        if isinstance(file, BadFile) or file.arch == self._program.arch or self._is_in_system(file):
            return file
        if file.arch == "x86":
            return BadFile(file.path, "a 32-bit DLL", "skip", NOT_A_DLL, "32-bit")
        return BadFile(file.path, f"a DLL for {file.arch}", "fail", NOT_A_DLL, "foreign")

    def _is_in_system(self, file: Binary) -> bool:
        is_microsofts = isinstance(file, PeFile) and file.is_microsofts
        homes = map(path_key, system_dirs(self._machine))
        return is_microsofts and os.path.dirname(path_key(file.path)) in homes

    def _is_trusted(self, file: Binary) -> bool:
        """Return whether a DLL belongs to Windows, and so is assumed to load and to have every export."""
        return self._is_in_system(file) and not is_vc_runtime(file.title)

    def _places(self, flags: Flags, own_dir: str | None) -> Places:
        kinds = dict.fromkeys(self._order(flags, own_dir))
        return [(Rule(kind), self._machine.absolute(directory)) for kind, directory in kinds]

    def _order(self, flags: Flags, own_dir: str | None) -> Iterator[tuple[RuleKind, str]]:
        program, system = os.path.dirname(self._program.path), system_dirs(self._machine)
        chosen = [self.dll_directory] if self.dll_directory else []
        if own_dir and flags in (Flags.ALTERED_SEARCH_PATH, Flags.DLL_LOAD_DIR):
            yield RuleKind.DLL_DIR, own_dir
        if flags in (Flags.DEFAULT_DIRS, Flags.DLL_LOAD_DIR) or self.has_default_dirs:
            yield RuleKind.PROGRAM_DIR, program
            yield from ((RuleKind.ADDED_DIR, each) for each in (*self.added, *chosen))
            yield RuleKind.SYSTEM, system[0]
            return
        if not (own_dir and flags is Flags.ALTERED_SEARCH_PATH):
            yield RuleKind.PROGRAM_DIR, program
        yield from ((RuleKind.ADDED_DIR, each) for each in chosen)
        yield from ((RuleKind.SYSTEM, each) for each in system)
        if not chosen:
            yield RuleKind.WORKING_DIR, self._machine.cwd
        yield from ((RuleKind.PATH, each) for each in self.path)  # with any quotes: only shells strip them
