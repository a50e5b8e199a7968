"""The linker flags of CUDAGUARD_MODE=REPAIR, which stay in the build directory for the module to apply."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...cmake_files.build_dir import BuildDir
from ...edits import LinkKind
from ...inputs.model import Target
from ...local_files import read_text
from ...protocol import File
from .commands import KINDS, split_command


@dataclass(frozen=True)
class Repairs:
    flags: Mapping[LinkKind, str] = field(default_factory=dict)
    go_last: bool = False  # after the RUNPATH that CMake writes, not before it

    def taken_off(self, target: Target) -> Target:
        """Return a target without these flags."""
        words = split_command(self.flags.get(target.kind, ""))
        if self.go_last:
            return replace(target, libraries=_without(target.libraries, words))
        return replace(target, flags=_without(target.flags, words))


def read_repairs(directory: BuildDir) -> Repairs:
    for go_last in False, True:
        texts = {kind: read_text(_path(directory, name, go_last)) for name, kind in KINDS.items()}
        if any(texts.values()):
            return Repairs({kind: text for kind, text in texts.items() if text}, go_last)
    return Repairs()


def write_repairs(directory: BuildDir, repairs: Repairs) -> None:
    shutil.rmtree(directory.file(File.REPAIRS), ignore_errors=True)
    for name, kind in KINDS.items():
        if kind in repairs.flags:
            os.makedirs(directory.file(File.REPAIRS), exist_ok=True)
            with open(_path(directory, name, repairs.go_last), "wb") as file:
                file.write(os.fsencode(repairs.flags[kind]))


def _path(directory: BuildDir, cmake_type: str, go_last: bool) -> str:
    return f"{directory.file(File.REPAIRS)}/{'last' if go_last else 'first'}-{cmake_type}"


def _without(line: tuple[str, ...], words: Sequence[str]) -> tuple[str, ...]:
    for start in reversed(range(len(line))) if words else ():
        if line[start : start + len(words)] == words:
            return line[:start] + line[start + len(words) :]
    return line
