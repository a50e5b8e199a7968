"""Determines from a simulation's outcomes whether the load of a binary was checked."""

from collections.abc import Iterable

from ... import catalog
from ...coverage import Item
from ...formats.elf.binary import Binary
from ..outcome import Outcome


class Loaded:
    """The binaries that some outcomes have loaded.

    An optional load that fails settles nothing: its real opener may supply what it lacks.
    """

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self._checked: set[object] = set()
        self._unsettled: set[object] = set()
        for outcome in outcomes:
            keys = (_key(binary) for binary in outcome.resolution.binaries())
            (self._unsettled if _is_unsettled(outcome) else self._checked).update(keys)

    def item(self, item: Item, binary: Binary) -> Item:
        """Return the item as checked if the binary was, and else with the best reason."""
        if _key(binary) in self._unsettled:
            reason = "it fails to load on its own, and the program that loads it is unknown"
            item = item._replace(reason=reason)
        return item.checked_if(_key(binary) in self._checked)


def _key(binary: Binary) -> object:
    """Return what identifies a binary, also after its target is installed elsewhere."""
    return binary.target or binary.identity


def _is_unsettled(outcome: Outcome) -> bool:
    if not outcome.optional or outcome.is_acceptable:
        return False
    names = (search.name for search in outcome.resolution.failed)
    lacks_cuda = any(catalog.is_cuda_library(name) or "cuda" in name for name in names)
    return lacks_cuda or bool(outcome.resolution.unbound) or outcome.resolution.root.planned
