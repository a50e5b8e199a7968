"""What a trial build has shown."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..errors import CannotCheck
from ..inputs.code import Compile
from ..inputs.model import Target
from ..machine.toolkit import Toolkit
from ..report import Stage

OUT_OF_TIME = "the trial build timed out"


class Culprit(NamedTuple):
    """The part of a command without which its error does not occur."""

    kind: Literal["flag", "include option", "launcher", "variable"]
    name: str
    of_a_link: bool = False  # otherwise it belongs to a CUDA compile


@dataclass(frozen=True)
class CompileFailure:
    command: Compile
    source: str
    output: str
    culprit: Culprit | None = None
    header: str = ""  # that does not compile even on its own
    missing_header: str = ""
    lowest_architecture: int = 0  # for which the source compiles, if the command has an older one
    working_toolkit: Toolkit | None = None  # with which it compiles
    doubt: str | None = None  # why the real build may not fail


@dataclass(frozen=True)
class LinkFailure:
    target: Target
    output: str
    culprit: Culprit | None = None
    symbols: tuple[str, ...] = ()  # that are undefined
    needed_by: str = ""  # the source or archive that refers to them
    provider: str = ""  # a library that defines them
    not_pic: Compile | None = None  # the command whose objects cannot go into a shared library
    is_of_device: bool = False  # it is the device link that fails
    doubt: str | None = None


@dataclass
class Trial:
    compile_failures: list[CompileFailure] = field(default_factory=list)
    link_failures: list[LinkFailure] = field(default_factory=list)
    passed: list[Stage] = field(default_factory=list)  # the stages whose distinct commands all ran and worked
    gaps: list[str] = field(default_factory=list)  # why some command was not tried
    own_errors: dict[str, str] = field(default_factory=dict)  # in the project's code: the first, by source
    # By target: the libraries that it needs if all of its code was compiled, and their symbol versions.
    calls: dict[str, list[str]] = field(default_factory=dict)
    versions: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    @property
    def has_failed(self) -> bool:
        return bool(self.compile_failures or self.link_failures)

    def has_retried(self, earlier: "Trial") -> bool:
        """Return whether this trial got far enough to show that an earlier trial's failure is gone."""
        has_no_new_gap = set(self.gaps) <= set(earlier.gaps) - {OUT_OF_TIME}
        return not earlier.has_failed or self.has_failed or has_no_new_gap


class Inconclusive(CannotCheck):
    """A step has run out of time or resources, or cannot be tried."""
