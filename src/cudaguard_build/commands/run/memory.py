"""Reads the memory that this process's children may use, and the kernel's count of out-of-memory kills."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from ...local_files import read_text

_CGROUPS = "/sys/fs/cgroup"


class Memory(NamedTuple):
    size: int
    is_limit: bool  # of a cgroup; otherwise it is what the machine has available


def oom_kills() -> int | None:
    """Return the count for the nearest cgroup that has one, or else for the machine, or None."""
    files = (f"{each}/memory.{name}" for each in _cgroups() for name in ("events", "oom_control"))
    counts = (
        re.search(r"(?m)^oom_kill (\d+)", read_text(each, 1 << 16)) for each in (*files, "/proc/vmstat")
    )
    return next((int(each[1]) for each in counts if each), None)


def usable_memory() -> Memory | None:
    files = (f"{each}/memory.{name}" for each in _cgroups() for name in ("max", "limit_in_bytes"))
    sizes = [Memory(int(text), True) for each in files if (text := read_text(each, 64).strip()).isdigit()]
    if available := re.search(r"MemAvailable: *(\d+) kB", read_text("/proc/meminfo", 1 << 16)):
        sizes.append(Memory(int(available[1]) << 10, False))
    return min(sizes, default=None)


def _cgroups() -> Iterator[str]:
    """Yield the directories of our cgroup and of those above it. A container sees only some of them."""
    text = read_text("/proc/self/cgroup", 1 << 16)
    for top, controllers in (f"{_CGROUPS}/memory", r"[^:\n]*\bmemory\b[^:\n]*"), (_CGROUPS, ""):
        if own := re.search(rf"(?m)^\d+:{controllers}:(/.*)", text):
            path = PurePosixPath(own[1])
            yield from (f"{top}{each}" for each in (path, *path.parents))
