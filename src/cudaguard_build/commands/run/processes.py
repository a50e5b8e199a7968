"""Finds the compilers that run below a process, through /proc."""

import mmap
import os
import re
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...local_files import read_text
from ...protocol import TRIAL_VARIABLE

_COMPILER = re.compile(r"nvcc|([\w.]+-)*(gcc|[gc]\+\+|clang)(-[\d.]+)?")
_BUILD_TOOLS = ("make", "gmake", "ninja", "ninja-build", "cargo")
_QUERY_OPTIONS = frozenset(["--dryrun", "-dryrun", "--version", "-V", "-E"])
_MAX_JOBS = 1000


class RunningCall(NamedTuple):
    """One call of a compiler. Its environment may hold secrets, so it is never written anywhere."""

    words: tuple[str, ...]
    directory: str
    env: Mapping[str, str]
    setup_directory: str  # of the setup.py that a process above it runs, if any


@dataclass(eq=False)
class Job:
    """A compiler's process. The times are those of the monotonic clock at which it was seen."""

    call: RunningCall
    is_in_configure: bool  # of CMake
    tool: tuple[str, ...]  # the command of the outermost build tool above it, if any
    tool_pid: int
    began: float
    ended: float
    memory: int = 0  # the most bytes that it and its children were seen to hold

    @property
    def is_nvcc(self) -> bool:
        return os.path.basename(self.call.words[0]) == "nvcc"


class Descendants:
    """The processes below one process. Not every kernel lists a process's children, so all are scanned."""

    def __init__(self, root: int) -> None:
        self.parents = {root: 0}  # each process comes after its parent
        self._others: set[int] = set()

    def pids(self) -> list[int]:
        """Return the process and all below it, each after its parent."""
        alive = {int(each) for each in os.listdir("/proc") if each.isdigit()}
        self._others &= alive
        self.parents = {pid: parent for pid, parent in self.parents.items() if pid in alive}
        new = {pid: _parent(pid) for pid in alive - self._others - self.parents.keys()}
        while below := {pid: parent for pid, parent in new.items() if parent in self.parents}:
            self.parents |= below
            new = {pid: parent for pid, parent in new.items() if pid not in below}
        self._others.update(new)
        return list(self.parents)

    def ancestors(self, pid: int) -> Iterator[int]:
        while pid := self.parents.get(pid, 0):
            yield pid


class Jobs:
    """The record of the compilers below one process. What a compiler starts is part of its job."""

    def __init__(self, root: int) -> None:
        self.latest: deque[Job] = deque(maxlen=_MAX_JOBS)
        self.running: list[Job] = []
        self.most_at_once = 0
        self.has_nvcc = False
        self.tools_ended: dict[int, float] = {}
        self._descendants = Descendants(root)
        self._job_of: dict[int, Job | None] = {}  # None stands for a call that builds nothing, or our own

    def scan(self) -> bool:
        """Look at the processes once, and return whether a compiler has started another one or is new."""
        pids, known, now = self._descendants.pids(), self._job_of, time.monotonic()
        self._job_of = {}
        for pid in pids:
            parent = self._descendants.parents[pid]
            if pid in known or parent in self._job_of:
                self._job_of[pid] = known[pid] if pid in known else self._job_of[parent]
            else:
                with suppress(OSError):  # it has just exited
                    self._add(pid, now)
        self.running = list(dict.fromkeys(filter(None, self._job_of.values())))
        self.most_at_once = max(self.most_at_once, len(self.running))
        for job in self.running:
            job.ended = now
        self.tools_ended |= dict.fromkeys(self.tools_ended.keys() & pids, now)
        return not self._job_of.keys() <= known.keys()

    def measure(self) -> None:
        """Record how much memory the running jobs hold."""
        pages = Counter[Job]()
        for pid, job in self._job_of.items():
            if job and (fields := read_text(f"/proc/{pid}/statm", 256).split()):
                pages[job] += int(fields[1])
        for job, count in pages.items():
            job.memory = max(job.memory, count * mmap.PAGESIZE)

    def _add(self, pid: int, now: float) -> None:
        # A wrapper script has the name of its compiler, but not the executable.
        program = os.readlink(f"/proc/{pid}/exe")
        if not _COMPILER.fullmatch(os.path.basename(program)):
            return
        words, directory = _words(pid, "cmdline"), os.readlink(f"/proc/{pid}/cwd")
        env = dict(each.partition("=")[::2] for each in _words(pid, "environ"))
        if not (words and env):  # the kernel is still starting it
            return
        above = {each: line for each in self._descendants.ancestors(pid) if (line := _words(each, "cmdline"))}
        self._job_of[pid] = None
        if TRIAL_VARIABLE in env or _QUERY_OPTIONS.intersection(words) or any(map(_is_ours, above.values())):
            return
        name = os.path.basename(words[0])
        words[0] = words[0] if name == "cc" or _COMPILER.fullmatch(name) else program
        earlier = self.latest[-1].call.env if self.latest else {}  # one copy saves memory
        setups = (os.readlink(f"/proc/{x}/cwd") for x, line in above.items() if _runs_setup(x, line))
        call = RunningCall(tuple(words), directory, earlier if earlier == env else env, next(setups, ""))
        tool = next((each for each in reversed(above) if _is_build_tool(above[each])), 0)
        job = Job(call, any(map(_is_configure, above.values())), tuple(above.get(tool, ())), tool, now, now)
        self._job_of[pid], self.tools_ended[tool] = job, now
        self.latest.append(job)
        self.has_nvcc |= job.is_nvcc


def _parent(pid: int) -> int:
    fields = read_text(f"/proc/{pid}/stat", 1024).rpartition(")")[2].split()
    return int(fields[1]) if fields[1:] else -1


def _words(pid: int, file: str) -> list[str]:
    return read_text(f"/proc/{pid}/{file}", 1 << 21).split("\0")[:-1]


def _is_ours(words: list[str]) -> bool:
    return "cudaguard_build" in words[:4] or "cudaguard" in map(os.path.basename, words[:2])


def _is_configure(words: list[str]) -> bool:
    return os.path.basename(words[0]) == "cmake" and "--build" not in words


def _is_build_tool(words: list[str]) -> bool:
    name = os.path.basename(words[0])
    return name in _BUILD_TOOLS or (name == "cmake" and "--build" in words)


def _runs_setup(pid: int, words: list[str]) -> bool:
    is_build = any(re.search(r"setup\.py|_in_process\.py|build_meta", each) for each in words)
    return is_build and os.path.exists(f"/proc/{pid}/cwd/setup.py")
