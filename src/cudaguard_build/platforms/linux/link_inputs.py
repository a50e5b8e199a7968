"""Finds the files that a link line names, following linker scripts such as libc.so."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ... import limits
from ...formats.elf.binary import BadFile, Binary
from ...formats.elf.read import for_another_processor
from ...machine.files import Files
from ...machine.machine import Machine
from ...machine.trace import Step
from .link_line import Input, LinkLine
from .linker import Linker, places_for_input

_ARCHIVES = (b"!<arch>\n", b"!<thin>\n")
_SCRIPT_LIST = re.compile(r"\b(?:GROUP|INPUT)\s*\(((?:[^()]|\([^()]*\))*)\)")
# What each linker skips while it looks for a -l. It fails on anything else that is not a library.
_SKIPPED = {
    "bfd": ("unopenable", "directory", "32-bit", "foreign"),
    "gold": ("32-bit",),
    "lld": ("unopenable",),
    "mold": ("unopenable", "32-bit", "foreign"),
}


@dataclass(frozen=True, eq=False)
class Resolved:
    """What an input resolved to: a shared library, an archive, an unusable file, or nothing."""

    item: Input
    steps: tuple[Step, ...]
    library: Binary | None = None
    archive: str | None = None
    obstacle: BadFile | None = None
    script: str | None = None  # the linker script that names it

    @property
    def name(self) -> str:
        """What the output would record in DT_NEEDED, or else the file name sought."""
        if self.library and (self.library.soname or not self.item.searched):
            return self.library.soname or self.item.name
        if not self.item.searched:
            return os.path.basename(self.item.name)
        return self.item.name[1:] if self.item.name.startswith(":") else f"lib{self.item.name}.so"


class InputFinder:
    """Finds the inputs of one linker in one directory, and remembers those that every target shares."""

    def __init__(self, linker: Linker, machine: Machine, files: Files) -> None:
        self.linker = linker
        self.machine = machine
        self.files = files
        self._searched: dict[object, list[Resolved]] = {}

    def resolve(self, line: LinkLine) -> Iterator[Resolved]:
        directories = tuple(line.directories)
        for item in line.inputs:
            if item.implicit and item.searched:
                if (item, directories) not in self._searched:
                    self._searched[item, directories] = list(self._find(item, line, []))
                yield from self._searched[item, directories]
            elif item.searched or not item.name.endswith(".o"):
                yield from self._find(item, line, [])

    def open(self, path: str) -> Binary | BadFile | None:
        """Return a file as this linker sees it."""
        result = self.files.open(path)
        if isinstance(result, BadFile):
            result = result.linkable or result
        if not isinstance(result, Binary):
            return result
        if result.arch != self.linker.arch:
            return for_another_processor(path)
        if result.sections == "cut":
            return BadFile(path, "a truncated ELF file", "fail", kind="corrupt")
        if result.is_program or result.sections == "none":
            what = "a program" if result.is_program else "stripped of its section headers"
            return BadFile(path, what, "fail", kind="hollow")
        return result

    def _find(self, item: Input, line: LinkLine, scripts: list[str]) -> Iterator[Resolved]:
        """Yield the files that one input leads to. `scripts` gathers the linker scripts on the way."""
        steps: list[Step] = []
        for rule, path, _ in places_for_input(item, line, self.linker, self.machine):
            assert path
            result = self.open(path)
            steps.append(Step(rule, path, result))
            if isinstance(result, Binary):
                yield Resolved(item, tuple(steps), library=result)
                return
            if result and result.kind not in _SKIPPED[self.linker.flavour]:
                start = self.machine.fs.read_bytes(path, 8192)
                if start.startswith(_ARCHIVES):
                    yield Resolved(item, tuple(steps), archive=path)
                elif result.kind == "other" and (members := list(self._script(start, path, item))):
                    scripts.append(path)
                    if len(scripts) > limits.NESTING:
                        raise limits.exceeded(scripts[0], limits.NESTING, "nested linker scripts")
                    for member in members:
                        found = self._find(member, line, scripts)
                        yield from (each if each.script else replace(each, script=path) for each in found)
                else:
                    yield Resolved(item, tuple(steps), obstacle=result)
                return
        yield Resolved(item, tuple(steps))

    def _script(self, data: bytes, path: str, item: Input) -> Iterator[Input]:
        text = re.sub(r"/\*.*?\*/", " ", os.fsdecode(data), flags=re.DOTALL)
        real_path, sysroot = self.files.disk.real_path, self.linker.sysroot
        prefix = sysroot if sysroot and real_path(path).startswith(real_path(sysroot)) else ""
        for members in _SCRIPT_LIST.findall(text):
            member = item
            for word in re.findall(r'[()]|[^\s,()"]+', members):
                beside = os.path.join(os.path.dirname(path), word)
                if word in ("AS_NEEDED", "(", ")"):
                    member = item if word == ")" else replace(item, as_needed=True, is_spare=True)
                elif word.startswith("/"):
                    yield replace(member, name=prefix + word, searched=False)
                elif self.machine.fs.exists(beside):
                    yield replace(member, name=beside, searched=False)
                else:
                    name = word[2:] if word.startswith("-l") else f":{word}"
                    yield replace(member, name=name, searched=True)
