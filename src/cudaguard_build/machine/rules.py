"""The search rules of the linkers and loaders."""

from enum import Enum
from typing import NamedTuple


class RuleKind(Enum):
    """The value is how a report names the rule."""

    FULL_PATH = "full path"
    LINK_LINE = "link line"
    L_OPTION = "-L"
    RPATH_LINK_OPTION = "-rpath-link"
    RPATH_OPTION = "-rpath"
    RPATH = "RPATH"
    RUNPATH = "RUNPATH"
    LD_LIBRARY_PATH = "LD_LIBRARY_PATH"
    LD_PRELOAD = "LD_PRELOAD"
    LD_RUN_PATH = "LD_RUN_PATH"
    LD_SO_CACHE = "ld.so.cache"
    LD_SO_CONF = "ld.so.conf"
    LD_SO_PRELOAD = "ld.so.preload"
    BUILT_IN = "default directories"
    PROGRAM_DIR = "program directory"
    DLL_DIR = "DLL directory"
    ADDED_DIR = "added directory"
    SYSTEM = "system"
    WORKING_DIR = "working directory"
    PATH = "PATH"
    EARLIER_LOAD = "an earlier load"
    ASSUMED = "assumed"


_FROM_ENVIRONMENT = (RuleKind.LD_LIBRARY_PATH, RuleKind.LD_PRELOAD, RuleKind.LD_RUN_PATH)


class Rule(NamedTuple):
    kind: RuleKind
    owner: str = ""  # the binary that records an RPATH or a RUNPATH

    @property
    def variable(self) -> str | None:
        """The environment variable that the rule reads, if any."""
        return self.kind.name if self.kind in _FROM_ENVIRONMENT else None

    @property
    def is_recorded(self) -> bool:
        """Whether the directory comes from a binary's own search path."""
        return self.kind in (RuleKind.RPATH, RuleKind.RUNPATH)

    def __str__(self) -> str:
        return f"{self.kind.value} of {self.owner}" if self.owner else self.kind.value
