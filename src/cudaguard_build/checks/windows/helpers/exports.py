"""The DLLs that are found and lack an export."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ....formats.elf.binary import Binary
from ....machine.trace import Unbound
from ....simulate.result import Simulation
from ...helpers.evidence import listed
from ...helpers.failed_searches import FailedSearch
from .copies import good_copies

SYMPTOM = "The specified procedure could not be found (error 127, or exit status 0xC0000139)"


class Mismatch(NamedTuple):
    failures: list[FailedSearch]
    lacks: list[Unbound]
    better: list[Binary]

    @property
    def names(self) -> str:
        return listed(list(dict.fromkeys(str(each.symbol) for each in self.lacks)))


def mismatches(simulation: Simulation) -> Iterator[Mismatch]:
    by_file: dict[str, tuple[dict[FailedSearch, None], list[Unbound]]] = {}
    for outcome in (each for each in simulation.outcomes if not each.is_for_another_torch):
        searches = {each.name.lower(): each for each in outcome.resolution.searches}
        for lack in outcome.resolution.unbound:
            search = searches[str(lack.library).lower()]
            assert search.found
            failures, lacks = by_file.setdefault(search.found.path, ({}, []))
            failures[FailedSearch(outcome, search)] = None
            lacks.append(lack)
    for failures, lacks in by_file.values():
        search = next(iter(failures)).search
        # The first to ask for a DLL need not be the one that it fails.
        asked = replace(search, chain=(lacks[0].requester,))
        yield Mismatch(list(failures), lacks, good_copies(simulation, asked))
