"""What a verdict covers: each thing in sight that involves CUDA, checked or skipped with a reason."""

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
    name: str = ""  # without one, it stands for all of its stage
    reason: str | None = "cudaguard cannot check this"  # None where it was checked
    weight: Weight = Weight.ESSENTIAL
    code: str = ""  # a check that could not run, where the item is about that one alone

    @property
    def is_checked(self) -> bool:
        return self.reason is None

    def checked_if(self, evidence: object) -> "Item":
        return self._replace(reason=None) if evidence else self
