"""A fix as data, before it is formatted for a shell."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..edits import Edit
from ..report import Stage

Command = tuple[str, ...]
# How a command starts that copies or renames a file on Windows. Each shell there formats it in its own way.
COPY, RENAME = ("cmd", "/c", "copy"), ("cmd", "/c", "ren")


def reference(variable: str) -> str:
    """Return the part of a word that stands for a variable's value. No real word has a NUL."""
    return f"\0{variable}\0"


class DeveloperPrompt(NamedTuple):
    """The step that gives a shell the variables of one MSVC toolset."""

    instance: str
    toolset: str


class Assignment(NamedTuple):
    variable: str
    old: str  # its value now, which may be a secret
    new: str | None  # None unsets it

    @property
    def appended(self) -> str | None:
        """The words that are appended to the old value, if that is the only change."""
        old = self.old.strip()
        return self.new[len(old) + 1 :] if old and self.new and self.new.startswith(f"{old} ") else None


class FlagChange(NamedTuple):
    """What a fix does to a CMake variable that holds the user's own flags."""

    added: str
    removed: tuple[str, ...]  # runs of words, as they appear in its value
    separator: str
    source: str | None  # the environment variable that its value has come from


class FromCache(NamedTuple):
    """An argument that contains a cache entry's value. That may be a secret, so the shell reads it back."""

    prefix: str
    entry: str
    cache_file: str
    suffix: str = ""
    removed: tuple[str, ...] = ()  # parts of the value to leave out
    is_quoted: bool = False  # as CMake writes a value that ends in a blank


@dataclass(frozen=True)
class FixPlan:
    """The steps run in the order of the fields, from `developer_prompt` on."""

    edits: tuple[Edit, ...]
    summary: str
    verified: tuple[Stage, ...]
    developer_prompt: DeveloperPrompt | None = None
    preparations: tuple[Command, ...] = ()  # create the paths that the other steps use
    assignments: tuple[Assignment, ...] = ()
    commands: tuple[Command, ...] = ()
    # These two apply `defines` to an existing build directory. A new one needs neither.
    define_variables: tuple[Assignment, ...] = ()
    reconfigure: tuple[str | FromCache, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    flag_changes: Mapping[str, FlagChange] = field(default_factory=dict)  # for some of `defines`
    unfixed: tuple[str, ...] = ()
    dockerfile: tuple[str, ...] = ()  # for an image, the lines that replace all of the steps


def assignments(env: Mapping[str, str], variables: Mapping[str, str | None]) -> tuple[Assignment, ...]:
    return tuple(Assignment(name, env.get(name, ""), value) for name, value in variables.items())
