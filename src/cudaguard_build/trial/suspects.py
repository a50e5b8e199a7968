"""Finds the targets whose result depends on the linker model's assumptions about their code."""

from collections.abc import Iterator
from typing import NamedTuple

from .. import catalog
from ..machine.trace import Resolution
from ..simulate.result import Simulation

_MAX_SUSPECTS = 4


class Suspects(NamedTuple):
    of_calls: tuple[str, ...]  # each needs a library that fails, unless its code never calls that
    # Each is a target, a C or C++ library that will be older at run time than at link time, and the target
    # that makes the loader look for that library.
    of_versions: tuple[tuple[str, str, str], ...]

    @property
    def need_versions(self) -> list[str]:
        return [name for user, _, requester in self.of_versions for name in (user, requester)]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.of_calls, *self.need_versions]))


def find_suspects(simulation: Simulation) -> Suspects:
    def is_unmeasured(name: str | None) -> bool:
        return name in simulation.planned and simulation.planned[name or ""].target.calls is None

    outcomes = [each for each in simulation.outcomes if not each.optional]
    failed = (search for each in outcomes if not each.is_acceptable for search in each.resolution.failed)
    of_calls = (x.requester.title for x in failed if not x.direct and is_unmeasured(x.requester.target))
    loads = (each.resolution for each in outcomes if each.stage != "link")
    of_versions = (x for each in loads for x in _older_libraries(each) if is_unmeasured(x[0]))
    return Suspects(
        tuple(dict.fromkeys(of_calls))[:_MAX_SUSPECTS], tuple(dict.fromkeys(of_versions))[:_MAX_SUSPECTS]
    )


def _older_libraries(resolution: Resolution) -> Iterator[tuple[str, str, str]]:
    searches = {each.name: each for each in reversed(resolution.searches)}
    for binary in (each for each in resolution.binaries() if each.planned):
        names = (each for each in binary.needed if not catalog.is_cuda_library(each))
        for search in (searches[name] for name in names if name in searches):
            if search.found and not binary.linked_against[search.name].versions <= search.found.versions:
                yield binary.title, search.name, search.requester.target or binary.title
