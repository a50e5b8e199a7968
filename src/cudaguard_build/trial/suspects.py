"""The targets whose verdict rests on what the linker model supposes of their code."""

from collections.abc import Iterator
from typing import NamedTuple

from .. import catalog
from ..machine.trace import Resolution
from ..simulate.result import Simulation

_MOST_SUSPECTS = 4


class Suspects(NamedTuple):
    of_calls: tuple[str, ...]  # each needs a library that fails, unless its code never calls that
    # A target, a C or C++ library of which it will get an older one than it is linked against, and the
    # target that has the loader look for that.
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
        tuple(dict.fromkeys(of_calls))[:_MOST_SUSPECTS], tuple(dict.fromkeys(of_versions))[:_MOST_SUSPECTS]
    )


def _older_libraries(resolution: Resolution) -> Iterator[tuple[str, str, str]]:
    searches = {each.name: each for each in reversed(resolution.searches)}
    for binary in (each for each in resolution.binaries() if each.planned):
        for search in (
            searches[x] for x in binary.needed if x in searches and not catalog.is_cuda_library(x)
        ):
            if search.found and not binary.linked_against[search.name].versions <= search.found.versions:
                yield binary.title, search.name, search.requester.target or binary.title
