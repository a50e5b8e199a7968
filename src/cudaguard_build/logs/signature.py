"""A known error message of a tool, with its likely causes and their fixes.

In a sentence, {name} is a named group of the pattern or a field of `fields.py`. A part in [[brackets]] is
left out where the log does not give one of its fields, and so is a whole cause.
"""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from ..report import Stage


class Role(Enum):
    CAUSE = "the tool stops for this"
    WARNING = "the program goes on, often on the CPU; it is left out where the log ends in an unrelated error"
    EFFECT = "left out where the log also shows a cause"
    FALLBACK = "both of the last two"


class Cause(NamedTuple):
    what: str
    remedy: str
    when: str = ""  # facts that must all hold, space-separated: `-windows` for not, `cmake|ggml` for either


class Signature(NamedTuple):
    source: str  # the program that prints the message
    says: Mapping[str, str]  # each pattern, with an example that a test runs
    code: str
    stage: Stage
    proves: str
    causes: tuple[Cause, ...]
    role: Role = Role.CAUSE
    hides: tuple[str, ...] = ()  # other signatures, which this one explains
    examples: tuple[str, ...] = ()  # where `libraries.py` has the patterns

    @property
    def is_effect(self) -> bool:
        return self.role in (Role.EFFECT, Role.FALLBACK)

    @property
    def is_fallback(self) -> bool:
        return self.role in (Role.WARNING, Role.FALLBACK)
