"""The commands in a directory's build files, whichever generator wrote them."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...edits import LinkKind
from ...errors import CannotCheck

KINDS: dict[str, LinkKind] = {"EXECUTABLE": "program", "SHARED_LIBRARY": "shared", "MODULE_LIBRARY": "module"}
SOURCE = "<file>"


@dataclass
class TargetCommands:
    name: str
    object_dir: str
    directory: str  # where its commands run
    compiles: dict[tuple[str, str], None] = field(default_factory=dict)  # each language with its flags
    compilers: dict[str, str] = field(default_factory=dict)  # by language: launcher, compiler and defines
    # By language and whole command, in which SOURCE stands for each source and its object.
    sources: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    device_link: str = ""
    type: str = "OBJECT_LIBRARY"
    language: str = ""  # the linker language
    output: str = ""
    link: str = ""  # one or more shell commands
    written: int = 0  # an upper bound on when those last changed, in nanoseconds
    is_default: bool = False  # built by a plain `cmake --build`


class CustomCommand(NamedTuple):
    outputs: list[str]
    inputs: list[str]
    command: str
    is_default: bool = False


@dataclass(frozen=True)
class BuildFiles:
    targets: list[TargetCommands]
    custom: list[CustomCommand]
    inputs: list[str]  # the files that trigger another configure when they change


def split_command(command: str) -> tuple[str, ...]:
    """Return the words of a shell command."""
    if not re.search(r"""['"\\]""", command):
        return tuple(command.split())
    try:
        return tuple(word.replace("\\$", "$") for word in shlex.split(command))
    except ValueError as error:
        raise CannotCheck(f"cannot parse the flags in {command.strip()[:200]!r}: {error}") from None


def steps_of(command: str) -> list[list[str]]:
    """Return the words of each of the commands that && joins."""
    steps: list[list[str]] = [[]]
    for word in split_command(command):
        if word == "&&":
            steps.append([])
        else:
            steps[-1].append(word)
    return steps


def link_driver(language: str, facts: Mapping[str, str]) -> tuple[str, ...]:
    """Return the compiler that links a language's targets, from what CMake has recorded of it."""
    if not facts.get("COMPILER"):
        raise CannotCheck(f"CMake has not recorded a {language} compiler")
    if launcher := facts.get("HOST_LINK_LAUNCHER"):  # nvcc leaves linking to its host compiler
        return (launcher,)
    return facts["COMPILER"], *facts.get("COMPILER_ARG1", "").split()


def reachable(needs: dict[str, list[str]], start: str) -> set[str]:
    """Return `start` and everything that it depends on."""
    found, pending = {start}, [start]
    while pending:
        new = [each for each in needs.get(pending.pop(), ()) if each not in found]
        found.update(new)
        pending += new
    return found
