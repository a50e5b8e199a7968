"""The temporary directory of a trial, and the tools that run in it."""

import itertools
import os
import re
import signal
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from .. import limits
from ..errors import CannotCheck
from ..local_files import list_dir, read_bytes, temporary_dir
from ..machine.compiler_variables import has_unusable_tmpdir
from ..machine.machine import Machine
from ..protocol import TRIAL_VARIABLE
from ..simulate.trial_result import OUT_OF_TIME, Inconclusive

_T = TypeVar("_T")
_R = TypeVar("_R")
_MAX_WORKERS = 4
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
# These make a tool write to, or talk to, some other place.
_DROPPED = re.compile(r"SCCACHE_\w+|(SUNPRO_)?DEPENDENCIES(_OUTPUT)?|CC_PRINT_\w+|LLD_REPRODUCE|MAKEFLAGS")
_CCACHE_OFF = ("LOGFILE", "STATSLOG", "REMOTE_STORAGE", "SECONDARY_STORAGE", "PREFIX", "PREFIX_CPP")
# The trial has run out of a resource, which need not happen to the real build.
_OUT_OF_RESOURCES = re.compile(
    r"No space left|quota exceeded|[Oo]ut of memory|Cannot allocate|memory exhausted|Killed|signal 9"
    r"|File size limit|File too large|Too many open files|Resource temporarily unavailable"
    r"|Server startup failed|waiting for server|Address (already )?in use"  # of the trial's own sccache
)


class Workspace:
    """Runs tools so that they write only below one directory, until a deadline."""

    def __init__(self, machine: Machine, directory: str, seconds: float) -> None:
        self.machine = machine
        self.directory = directory
        self._deadline = self._end = time.monotonic() + seconds
        self._is_closed = False
        self._numbers = itertools.count()
        self._private = _private_variables(machine, directory)
        self._pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_WORKERS))

    def allow(self, share: float) -> None:
        """Give the steps that follow a share of the time that is left."""
        now = time.monotonic()
        self._deadline = now + share * (self._end - now)

    def check_time(self) -> float:
        """Return the seconds that are left, or raise Inconclusive."""
        if (left := self._deadline - time.monotonic()) <= 0 or self._is_closed:
            raise Inconclusive(OUT_OF_TIME)
        return left

    def new_directory(self) -> str:
        path = f"{self.directory}/{next(self._numbers)}"
        os.mkdir(path)
        return path

    def write(self, name: str, content: bytes) -> str:
        """Write a file into a new directory, and return its path."""
        with open(f"{self.new_directory()}/{name}", "wb") as file:
            file.write(content)
        return file.name

    def run(
        self, argv: Sequence[str], cwd: str, origin: str, changes: Mapping[str, str | None] = {}
    ) -> str | None:
        """Return the output of a tool that fails, or None. `origin` is where the real build runs it."""
        left = min(self.check_time(), limits.TRIAL_STEP_SECONDS)
        paths = {
            name: ":".join(os.path.join(origin, each) for each in self.machine.entries(name)) or None
            for name in _SEARCH_PATHS
        }
        unset = {name: value or (cwd if name == "TMPDIR" else None) for name, value in changes.items()}
        machine = replace(self.machine.changed({**paths, **self._private, **unset}), cwd=cwd, time_limit=left)
        try:
            done = machine.run(argv)
        except CannotCheck as reason:
            is_late = "did not answer" in str(reason)
            raise Inconclusive(OUT_OF_TIME if is_late else str(reason)) from None
        if not done.status:
            return None
        output = re.sub(rf"{re.escape(self.directory)}/(\d+/)?", "", done.stderr + done.stdout).strip()
        if done.status == -signal.SIGKILL or _OUT_OF_RESOURCES.search(output):
            raise Inconclusive("the trial build could not get memory, disk space or a socket")
        return output or f"{os.path.basename(argv[0])} exited with status {done.status}"

    def in_parallel(self, step: Callable[[_T], _R], items: Iterable[_T]) -> list[_R | Inconclusive]:
        def attempt(item: _T) -> _R | Inconclusive:
            try:
                return step(item)
            except Inconclusive as reason:
                return reason

        return list(self._pool.map(attempt, items))

    def close(self) -> None:
        """Stop every process that the trial has started, such as the server of sccache."""
        self._is_closed = True
        marker = os.fsencode(f"{TRIAL_VARIABLE}={self.directory}\0")
        for pid in filter(str.isdigit, list_dir("/proc")):
            if marker in read_bytes(f"/proc/{pid}/environ", 1 << 21):
                with suppress(OSError):
                    os.kill(int(pid), signal.SIGKILL)
        self._pool.shutdown(cancel_futures=True)


@contextmanager
def workspace(machine: Machine, seconds: float) -> Iterator[Workspace]:
    with temporary_dir() as directory:
        space = Workspace(machine, directory, seconds)
        try:
            yield space
        finally:
            space.close()


def _private_variables(machine: Machine, directory: str) -> dict[str, str | None]:
    """Return the variables that keep temporary files, and a launcher's cache and server, in the trial."""
    variables: dict[str, str | None] = dict.fromkeys(filter(_DROPPED.fullmatch, machine.env))
    variables |= {f"CCACHE_{name}": "" for name in _CCACHE_OFF}
    variables |= {f"CCACHE_{name}": f"{directory}/ccache" for name in ("DIR", "TEMPDIR", "DEBUGDIR")}
    if configuration := _ccache_configuration(machine):
        variables["CCACHE_CONFIGPATH"] = configuration
    variables |= {
        "SCCACHE_DIR": f"{directory}/sccache",
        "SCCACHE_CONF": f"{directory}/sccache.toml",
        "SCCACHE_CACHED_CONF": f"{directory}/sccache-state",
        "SCCACHE_SERVER_UDS": rf"\x00cudaguard-{os.path.basename(directory)}",  # a path may be too long
        "SCCACHE_SERVER_PORT": _free_port(),  # for releases before 0.9
        "SCCACHE_IDLE_TIMEOUT": str(2 * limits.TRIAL_STEP_SECONDS),  # in case cudaguard is killed
    }
    variables |= {"LC_ALL": "C", TRIAL_VARIABLE: directory}
    # An unusable one stays, so that the tools fail as they will in the build.
    return variables if has_unusable_tmpdir(machine) else variables | {"TMPDIR": directory}


def _ccache_configuration(machine: Machine) -> str | None:
    """Return the user's ccache.conf, which ccache would no longer find once it has another directory."""
    home = machine.env.get("HOME", "")
    homes = [machine.env.get("CCACHE_DIR"), f"{home}/.ccache"]
    homes.append(f"{machine.env.get('XDG_CONFIG_HOME') or f'{home}/.config'}/ccache")
    used = next((each for each in homes if each and os.path.isdir(each)), None)
    return machine.env.get("CCACHE_CONFIGPATH") or (used and f"{used}/ccache.conf")


def _free_port() -> str:
    with suppress(OSError), socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return str(unused.getsockname()[1])
    return "0"
