"""What a verdict covers: each item that involves CUDA is either checked, or skipped with a reason."""

from enum import IntEnum
from typing import NamedTuple

from .report import Kind, Stage


class Weight(IntEnum):
    """How much it matters that an item is skipped."""

    MINOR = 0  # it is listed
    ESSENTIAL = 1  # the outcome is "not checked", which is an error under `required`
    LOUD = 2  # also a warning: the guard should have been able to check it


class Item(NamedTuple):
    """One compile, link, file, package or setting, at one stage.

    An item counts as skipped until something shows that it was checked.
    """

    stage: Stage
    kind: Kind
    name: str = ""  # if empty, the item stands for its whole stage
    reason: str | None = "cudaguard cannot check this"  # None if it was checked
    weight: Weight = Weight.ESSENTIAL
    code: str = ""  # the check that could not run, if the item concerns only that check

    @property
    def is_checked(self) -> bool:
        return self.reason is None

    def checked_if(self, evidence: object) -> "Item":
        return self._replace(reason=None) if evidence else self
