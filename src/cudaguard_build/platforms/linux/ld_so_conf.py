"""Reads ld.so.conf and its includes, which GNU ld searches and ld.so does not."""

import os
from collections.abc import Sequence

from ... import limits
from ...machine.machine import Machine


def configured_dirs(machine: Machine, root: str = "", files: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the directories as written, in `files` or else for the system whose files are under `root`."""
    root = root.rstrip("/")
    directories: list[str] = []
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
                directories.append(keyword.partition("=")[0].rstrip("/"))

    # GNU ld looks under its own prefix first.
    under_prefix = f"{root}/usr/etc/ld.so.conf"
    for file in files or [under_prefix if machine.fs.is_file(under_prefix) else f"{root}/etc/ld.so.conf"]:
        read(file, 0)
    return tuple(directories)
