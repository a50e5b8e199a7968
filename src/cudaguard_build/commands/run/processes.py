"""Finds the calls of nvcc below a process, through /proc."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ...local_files import read_text
from ...protocol import TRIAL_VARIABLE

# CMake's builds are checked at configure. The rest are a build system's tests of the compiler.
_IGNORED_CALL = re.compile(r"CMakeFiles/|meson-private|\bconftest\b|flag_check")
_QUERY_OPTIONS = ("--dryrun", "-dryrun", "--version", "-V")


class RunningNvcc(NamedTuple):
    """One call of nvcc. Its environment may hold secrets, so it is never written anywhere."""

    words: tuple[str, ...]
    directory: str
    env: Mapping[str, str]
    setup_directory: str  # of the setup.py that a process above it runs, if any


class Descendants:
    """The processes below one process. Not every kernel lists a process's children, so all are scanned."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._parents = {root: 0}
        self._settled: set[int] = set()  # those that are not below it, or were found already

    def pids(self) -> list[int]:
        """Return the process and all below it, each after its parent."""
        alive = {int(each) for each in os.listdir("/proc") if each.isdigit()}
        self._settled &= alive
        self._parents = {pid: parent for pid, parent in self._parents.items() if pid in alive}
        new = {pid: _parent(pid) for pid in alive - self._settled - self._parents.keys()}
        while below := {pid: parent for pid, parent in new.items() if parent in self._parents}:
            self._parents |= below
            new = {pid: parent for pid, parent in new.items() if pid not in below}
        self._settled.update(new)
        return list(self._parents)

    def new_nvccs(self) -> Iterator[RunningNvcc]:
        for pid in self.pids():
            if pid not in self._settled and _name(pid) == "nvcc":
                with suppress(OSError):  # it has just exited
                    yield from self._read(pid)

    def _read(self, pid: int) -> Iterator[RunningNvcc]:
        # A wrapper script has the same name. The nvcc that it starts is found in turn.
        if os.path.basename(program := os.readlink(f"/proc/{pid}/exe")) != "nvcc":
            return
        words, directory = _words(pid, "cmdline"), os.readlink(f"/proc/{pid}/cwd")
        env = dict(each.partition("=")[::2] for each in _words(pid, "environ"))
        if not (words and env):
            return
        self._settled.add(pid)
        above = list(self._ancestors(pid))
        if (
            any(map(_IGNORED_CALL.search, (f"{directory}/", *words)))
            or TRIAL_VARIABLE in env
            or any(each in _QUERY_OPTIONS for each in words)
            or any(_name(each) in ("nvcc", "cudaguard") or _is_configure(each) for each in above)
        ):
            return
        words[0] = words[0] if os.path.basename(words[0]) == "nvcc" else program
        setups = (os.readlink(f"/proc/{each}/cwd") for each in above if _runs_setup(each))
        yield RunningNvcc(tuple(words), directory, env, next(setups, ""))

    def _ancestors(self, pid: int) -> Iterator[int]:
        while pid := self._parents.get(pid, 0):
            if _name(pid) != "nvcc" or os.path.basename(os.readlink(f"/proc/{pid}/exe")) == "nvcc":
                yield pid


def _parent(pid: int) -> int:
    fields = read_text(f"/proc/{pid}/stat", 1024).rpartition(")")[2].split()
    return int(fields[1]) if fields[1:] else -1


def _name(pid: int) -> str:
    return read_text(f"/proc/{pid}/comm", 64).strip()


def _words(pid: int, file: str) -> list[str]:
    return read_text(f"/proc/{pid}/{file}").split("\0")[:-1]


def _is_configure(pid: int) -> bool:
    """Return whether a process is a CMake that configures, or the guard, whose nvcc calls are only tests."""
    words = _words(pid, "cmdline")
    return (_name(pid) == "cmake" and "--build" not in words) or "cudaguard_build" in words[:4]


def _runs_setup(pid: int) -> bool:
    is_build = any(re.search(r"setup\.py|_in_process\.py|build_meta", x) for x in _words(pid, "cmdline"))
    return is_build and os.path.exists(f"/proc/{pid}/cwd/setup.py")
