"""What a check or a package hook finds."""

from dataclasses import dataclass

from ..edits import Remedy
from ..report import Finding
from .outcome import Effect


@dataclass(frozen=True)
class Problem:
    """A finding at its worst, with the circumstances that decide the severity to report."""

    finding: Finding
    remedies: tuple[Remedy, ...] = ()  # to try, the most lasting first
    extent: int = 1  # shrinks when a fix solves a part, such as the link but not yet the load
    ignored: bool = False
    works_after_torch: bool = False  # so it is a note, which a fix need not remove but must not settle for
    is_shipped: bool = False  # the cause is in the files that were named, so it holds on any machine
    is_doubtful: bool = False  # the real build or program may get past it
    is_optional: bool = False  # it is in something that may never be used
    is_of_toolchain: bool = False
    effect: Effect = Effect.FAILS  # on its package
