"""Selects the advice for a failed library search, according to the machine's loader."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from ...edits import Remedy
from ...formats.elf.binary import Binary
from ...machine.trace import Search, Unbound
from ...simulate.result import Simulation
from . import dll_advice, elf_advice
from .failed_searches import Explanation, FailedSearch


class LoaderAdvice(Protocol):
    def copies(
        self, simulation: Simulation, search: Search, suits: Callable[[Binary], bool] = bool
    ) -> list[Binary]:
        """Return usable copies of the library other than the one that was found, the likeliest first."""

    def copies_of_missing(self, simulation: Simulation, search: Search) -> list[Binary]:
        """Return the copies that an unsuccessful search should have found."""

    def copies_defining(self, simulation: Simulation, search: Search, lack: Unbound) -> list[Binary]: ...

    def ways_to_any(
        self, simulation: Simulation, failures: Sequence[FailedSearch], copies: Sequence[Binary]
    ) -> tuple[Remedy, ...]:
        """Return the remedies that may lead the searches to one of the copies, the most permanent first."""

    def explain_missing(
        self, simulation: Simulation, found: Mapping[FailedSearch, list[Binary]]
    ) -> Explanation: ...


def advice_for(simulation: Simulation) -> LoaderAdvice:
    return dll_advice if simulation.machine.platform.binary_format == "PE" else elf_advice
