"""Reads ld.so.conf and its includes, which GNU ld and ldconfig search and ld.so does not."""

import os
from collections.abc import Iterable

from ... import limits
from ...machine.machine import Machine


def configured_dirs(machine: Machine, root: str = "") -> tuple[str, ...]:
    """Return the directories as GNU ld reads them, for the system whose files are under `root`."""
    root = root.rstrip("/")
    # GNU ld looks under its own prefix first.
    under_prefix = f"{root}/usr/etc/ld.so.conf"
    file = under_prefix if machine.fs.is_file(under_prefix) else f"{root}/etc/ld.so.conf"
    return tuple(_directory(line.split()[0]) for line in _lines(machine, [file], root))


def ldconfig_dirs(machine: Machine, files: Iterable[str]) -> list[str]:
    """Return the directories as ldconfig reads them. Unlike GNU ld, it does not end one at a space."""
    return list(map(_directory, _lines(machine, files, "")))


def _directory(text: str) -> str:
    return text.partition("=")[0].rstrip().rstrip("/")


def _lines(machine: Machine, files: Iterable[str], root: str) -> list[str]:
    """Return the lines that name a directory, with the includes expanded."""
    lines: list[str] = []
    seen: set[str] = set()

    def read(path: str, depth: int) -> None:
        if depth > limits.NESTING:
            raise limits.exceeded("ld.so.conf", limits.NESTING, "levels of includes")
        if (real := machine.fs.resolve(path)) in seen:
            return
        seen.add(real)
        for line in machine.fs.read_text(path, limits.TEXT_BYTES).replace("\0", "#").splitlines():
            keyword, *patterns = line.partition("#")[0].split() or [""]
            if keyword == "include":
                for pattern in patterns:
                    base = root if pattern.startswith("/") else os.path.dirname(path)
                    for included in machine.fs.glob(base, pattern.lstrip("/")):
                        read(included, depth + 1)
            elif keyword and keyword != "hwcap":
                lines.append(line.partition("#")[0].strip())

    for file in files:
        read(file, 0)
    return lines
