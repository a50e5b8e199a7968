"""Traces each undefined symbol or version to the search that chose the library which lacks it."""

from collections.abc import Container
from dataclasses import dataclass

from ... import catalog
from ...edits import Remedy
from ...formats.cuda import is_stub
from ...formats.elf.binary import Binary
from ...formats.pe.file import NO_EXPORT, PeFile
from ...machine.trace import Search, Unbound
from ...report import Severity
from ...simulate.outcome import Outcome
from ...simulate.result import Simulation
from .advice import advice_for
from .evidence import listed
from .failed_searches import FailedSearch
from .package_fixes import replace_package


@dataclass
class Mismatch:
    """The symbols that one file lacks. `provider` is None if no particular library should define them."""

    provider: Binary | None
    better: list[Binary]
    failures: list[FailedSearch]
    lacks: list[Unbound]

    @property
    def names(self) -> str:
        names = (each.symbol or f"version {each.version}" for each in self.lacks)
        return listed(list(dict.fromkeys(names)))

    @property
    def severity(self) -> Severity:
        """Return "error", or "warning" if only a call that may never be made would fail.

        A lazily bound symbol fails only when it is called. Only the user's own CUDA calls are assumed to run.
        """
        for symbol in self.lacks:
            is_users_call = catalog.is_cuda_symbol(symbol.symbol or "") and not (
                catalog.is_cuda_library(symbol.requester.path)
                or (self.provider and catalog.is_driver_library(self.provider.path))
            )
            if not symbol.lazy or is_users_call:
                return "error"
        return "warning"

    @property
    def only_when_called(self) -> bool:
        return all(symbol.lazy for symbol in self.lacks)

    def reinstalls(self, simulation: Simulation) -> tuple[Remedy, ...]:
        imports, provider = simulation.imports, self.provider
        return tuple(replace_package(imports, provider.path, self.lacks)) if imports and provider else ()

    def symptom(self, outcome: Outcome) -> str:
        first = self.lacks[0]
        if isinstance(first.requester, PeFile):
            return NO_EXPORT
        if outcome.stage == "link":
            name = first.symbol or catalog.sample_symbol(first.library or "")
            return f"undefined reference to `{name}{f'@{first.version}' if first.version else ''}'"
        if not first.symbol:
            return f"version `{first.version}' not found"
        return f"undefined symbol: {first.symbol}" + (f", version {first.version}" if first.version else "")


def mismatches(simulation: Simulation) -> list[Mismatch]:
    by_file: dict[object, Mismatch] = {}
    for outcome in (each for each in simulation.outcomes if not each.is_for_another_torch):
        for symbol in outcome.resolution.unbound:
            search, better = _blame(simulation, outcome, symbol, by_file)
            provider = search.found if search else None
            if outcome.stage != "link" and provider and is_stub(provider):
                continue  # reported as a stub
            is_ours = isinstance(provider, PeFile) or (provider and catalog.is_cuda_library(provider.path))
            if outcome.stage == "install" and not is_ours:
                continue
            key = provider.identity if provider else symbol.requester.identity
            mismatch = by_file.setdefault(key, Mismatch(provider, better, [], []))
            mismatch.failures.append(FailedSearch(outcome, search or _own_search(outcome, symbol.requester)))
            mismatch.lacks.append(symbol)
    return list(by_file.values())


def _blame(
    simulation: Simulation, outcome: Outcome, symbol: Unbound, known: Container[object]
) -> tuple[Search | None, list[Binary]]:
    """Return the search that chose the library which lacks a symbol, and the copies that have it.

    An unversioned reference does not name its library, so ask which one has a copy that defines it.
    A named library whose identity is already `known` is not searched for copies.
    """
    names = [symbol.library] if symbol.library else symbol.requester.needed
    searches = [each for each in map(outcome.resolution.search_for, names) if each and each.found]
    for search in (x for x in searches if not (symbol.library and x.found and x.found.identity in known)):
        if better := advice_for(simulation).copies_defining(simulation, search, symbol):
            return search, better
    likely = (each for each in searches if symbol.library or catalog.defines(each.name, symbol.symbol or ""))
    return next(likely, None), []


def _own_search(outcome: Outcome, requester: Binary) -> Search:
    chains = (search.chain for search in outcome.resolution.searches if search.found is requester)
    return Search(requester.title, (*next(chains, ()), requester), ())
