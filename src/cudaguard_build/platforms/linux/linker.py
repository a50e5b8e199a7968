"""One linker, and the places where it looks."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from ...formats.elf.binary import Binary
from ...machine.machine import Machine
from ...machine.rules import Rule, RuleKind
from ...machine.trace import Candidate
from .link_line import Input, LinkLine

Flavour = Literal["bfd", "gold", "lld", "mold"]


@dataclass(frozen=True)
class Linker:
    flavour: Flavour
    title: str
    arch: str
    sysroot: str = ""
    directories: tuple[str, ...] = ()  # built in; a leading = stands for the sysroot
    configured: tuple[str, ...] = ()  # from the ld.so.conf under the sysroot
    native: bool = True  # a cross linker ignores LD_LIBRARY_PATH and LD_RUN_PATH
    new_dtags: bool = True
    wrapped: bool = False  # a script, which may add arguments that we cannot see


def places_for_input(item: Input, line: LinkLine, linker: Linker, machine: Machine) -> Iterator[Candidate]:
    """Yield where a linker looks for a file or a -l of its command line."""
    if not item.searched:
        yield Candidate(Rule(RuleKind.LINK_LINE), machine.absolute(item.name))
        return
    suffixes = (".a",) if item.static else (".so", ".a")
    names = [item.name[1:]] if item.name.startswith(":") else [f"lib{item.name}{end}" for end in suffixes]
    for kind, directories in (RuleKind.L_OPTION, line.directories), (RuleKind.BUILT_IN, linker.directories):
        for directory in (_under_sysroot(each, line, linker) for each in directories):
            for name in names:
                yield Candidate(Rule(kind), machine.absolute(os.path.join(directory, name)))


def places_for_dependency(
    name: str, requester: Binary, line: LinkLine, linker: Linker, machine: Machine
) -> Iterator[Candidate]:
    """Yield where GNU ld looks for a DT_NEEDED entry: never in -L, LIBRARY_PATH or ld.so.cache."""
    if name.startswith("/"):
        yield Candidate(Rule(RuleKind.FULL_PATH), name)
        return

    def prefixed(dirs: Iterable[str]) -> list[str]:
        return [linker.sysroot + directory if directory.startswith("/") else directory for directory in dirs]

    use_run_path = linker.native and not line.rpath and not line.rpath_link
    own = requester.runpath or requester.rpath
    tag = RuleKind.RUNPATH if requester.runpath else RuleKind.RPATH
    rules = [
        (Rule(RuleKind.RPATH_LINK_OPTION), line.rpath_link),
        (Rule(RuleKind.RPATH_OPTION), prefixed(line.rpath)),
        (Rule(RuleKind.LD_RUN_PATH), machine.entries("LD_RUN_PATH") if use_run_path else []),
        (Rule(RuleKind.LD_LIBRARY_PATH), machine.entries("LD_LIBRARY_PATH") if linker.native else []),
        (Rule(tag, requester.title), prefixed(own.split(":")) if own else []),
        (Rule(RuleKind.LD_SO_CONF), prefixed(linker.configured)),
        (Rule(RuleKind.BUILT_IN), [_under_sysroot(each, line, linker) for each in linker.directories]),
    ]
    tokens = {"ORIGIN": os.path.dirname(requester.path), "LIB": "lib64"}
    for rule, directories in rules:
        for directory in directories:
            if "$" in directory:
                directory = re.sub(r"\$\{?(ORIGIN|LIB)\b\}?", lambda match: tokens[match[1]], directory)
            yield Candidate(rule, machine.absolute(os.path.join(directory, name)))


def _under_sysroot(directory: str, line: LinkLine, linker: Linker) -> str:
    if linker.flavour == "gold" or (linker.flavour == "mold" and not line.sysroot):
        return directory
    for marker in "=", "$SYSROOT":
        if directory.startswith(marker):
            return linker.sysroot + directory.removeprefix(marker)
    return directory
