"""What a check returns, and what a module of this package must offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from ..edits import Remedy
from ..facts.survey import Survey
from ..report import Finding


@dataclass(frozen=True)
class Fault:
    finding: Finding
    remedies: tuple[Remedy, ...] = ()  # to try, the most lasting first
    extent: int = 1  # shrinks when a fix cures a part, such as the link and not yet the load


class Check(Protocol):
    CODE: str
    EXPLANATION: str  # its first line is the summary

    def find(self, survey: Survey) -> Iterable[Fault]: ...
