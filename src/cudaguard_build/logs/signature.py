"""A known error message of a tool, with its candidate causes.

In a sentence or an edit, {name} is a named group of the pattern, or a fact of `facts.py` or `deductions.py`.
A part in [[brackets]] is left out where the log does not give one of its facts, and so is a whole cause or
step. `conditions.py` describes `when`.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import NamedTuple

from ..edits import Edit
from ..fixes.plan import Command
from ..report import Stage

Facts = Mapping[str, str]
# An edit, or a function of `remedies.py` that plans some from the facts.
Step = Edit | Callable[[Facts], Iterable[Edit | Command]]


class Role(Enum):
    CAUSE = "the tool stops for this"
    WARNING = "the program goes on, often on the CPU; it is left out where the log ends in an unrelated error"
    EFFECT = "left out where the log also shows a cause"
    FALLBACK = "both of the last two"


class Cause(NamedTuple):
    what: str
    remedy: str  # in words, since only the steps become commands
    when: str = ""
    steps: tuple[Step, ...] = ()

    def only(self, when: str) -> "Cause":
        """Return the cause with more conditions."""
        return self._replace(when=f"{self.when} {when}")


class Signature(NamedTuple):
    source: str  # the program that prints the message
    says: tuple[str, ...]  # its patterns, unless `libraries.py` has them
    code: str
    stage: Stage
    proves: str
    causes: tuple[Cause, ...]  # the likeliest first
    role: Role = Role.CAUSE
    hides: tuple[str, ...] = ()  # other signatures, which this one explains
    when: str = ""  # without this, the message is another tool's, or no failure

    @property
    def is_effect(self) -> bool:
        return self.role in (Role.EFFECT, Role.FALLBACK)

    @property
    def is_fallback(self) -> bool:
        return self.role in (Role.WARNING, Role.FALLBACK)
