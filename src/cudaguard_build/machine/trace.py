"""What a link or a load looked for, where, and with what result."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from .. import limits
from ..formats.elf.binary import BadFile, Binary
from .rules import Rule


class Candidate(NamedTuple):
    rule: Rule
    path: str | None  # None where the rule has no entry for this name
    in_subdir: bool = False  # one of those that ld.so tries by itself, such as glibc-hwcaps


class Step(NamedTuple):
    rule: Rule
    path: str | None
    result: Binary | BadFile | None


@dataclass(frozen=True, eq=False)
class Search:
    name: str
    chain: tuple[Binary, ...]  # from the root down to the requester
    steps: tuple[Step, ...]
    found: Binary | None = None
    obstacle: BadFile | None = None  # the file that ended the search and cannot be used
    untried: tuple[Candidate, ...] = ()
    direct: bool = False  # for a name on the link line, not one in DT_NEEDED
    earlier: bool = False  # the library was loaded already, and the steps are those of that load

    @property
    def requester(self) -> Binary:
        return self.chain[-1]

    @property
    def rule(self) -> Rule:
        return self.steps[-1].rule


class Effort:
    """Aborts a load or a link whose searches exceed the limits."""

    def __init__(self) -> None:
        self._names = self._places = 0

    def count(self, search: Search) -> Search:
        self._names += 1
        self._places += len(search.steps) + len(search.untried)
        if self._names > limits.LIBRARIES:
            raise limits.exceeded(search.chain[0].title, limits.LIBRARIES, "libraries to find")
        if self._places > limits.PLACES:
            raise limits.exceeded(search.chain[0].title, limits.PLACES, "paths to search")
        return search


@dataclass(frozen=True, eq=False)
class Unbound:
    """A symbol, or with no `symbol` a whole version, that the chosen libraries do not define."""

    requester: Binary
    library: str | None
    symbol: str | None
    version: str | None
    lazy: bool = False  # fails at the first call, not at the start


@dataclass(eq=False)
class Resolution:
    root: Binary
    searches: list[Search] = field(default_factory=list)
    failed: list[Search] = field(default_factory=list)
    unbound: list[Unbound] = field(default_factory=list)

    @property
    def works(self) -> bool:
        return not self.failed and all(symbol.lazy for symbol in self.unbound)

    def search_for(self, name: str | None) -> Search | None:
        return next((search for search in self.searches if search.name == name), None)

    def binaries(self) -> list[Binary]:
        return [self.root, *(search.found for search in self.searches if search.found)]


class AnyProcess(Protocol):
    """A started program in either platform's loader model."""

    started: Resolution

    def fork(self) -> "AnyProcess": ...

    def paths(self) -> list[str]: ...

    def has_loaded(self, name: str) -> bool: ...

    def find(self, name: str, caller: Binary) -> Search: ...

    def find_need(self, name: str, chain: tuple[Binary, ...]) -> Search: ...

    def dlopen(self, library: Binary, *, share: bool = False) -> Resolution: ...

    def dlopen_name(self, name: str, caller: Binary, *, share: bool = False) -> Resolution: ...
