"""The interface that every check module implements."""

from collections.abc import Iterable
from typing import Protocol

from ...simulate.problem import Problem
from ...simulate.result import Simulation


class Check(Protocol):
    CODE: str
    EXPLANATION: str  # its first line is the summary

    def find(self, simulation: Simulation) -> Iterable[Problem]: ...
