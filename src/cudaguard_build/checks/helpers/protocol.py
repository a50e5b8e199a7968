"""What a check returns, and what a module of this package must offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from ...edits import Remedy
from ...report import Finding
from ...simulate.result import Simulation


@dataclass(frozen=True)
class Problem:
    finding: Finding
    remedies: tuple[Remedy, ...] = ()  # to try, the most lasting first
    extent: int = 1  # shrinks when a fix fixes a part, such as the link and not yet the load
    ignored: bool = False
    works_after_torch: bool = False  # so it is a note, which a fix neither has to fix nor may stop at
    is_shipped: bool = False  # the cause is in the files that were named, so it holds on any machine


class Check(Protocol):
    CODE: str
    EXPLANATION: str  # its first line is the summary

    def find(self, simulation: Simulation) -> Iterable[Problem]: ...
