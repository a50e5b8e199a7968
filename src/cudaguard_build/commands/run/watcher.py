"""Watches the compilers and files that the command uses, and checks its calls of nvcc while it runs."""

import os
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...checks.helpers.severity import downgrade_errors
from ...errors import CannotCheck, InputError, bug_report, obstacle
from ...machine.machine import Machine
from ...render.text import headline
from ...report import Finding, Report
from ...settings import Settings
from .install_command import read_install_command
from .memory import oom_kills
from .opens import Opens
from .processes import Descendants, Job, Jobs, RunningCall
from .running_nvcc import check_calls, check_running_extension, is_checked_while_running, kind_of
from .watch_list import WatchList, watch_list

_SHORTEST_PAUSE = 0.1  # nvcc takes longer than this on any source that it accepts
_PAUSE_FACTOR = 50  # so that looking takes 2% of one core at most
_MOST_SPARE_SECONDS = 0.25  # of processor time for catching short calls, which is earned at the same rate
# A program is opened just before it replaces its process, and nvcc may then live for only 2 ms.
_START_DELAYS = (0.0001, 0.0002, 0.0003, 0.0005, 0.001, *[0.002] * 15)
_MAX_CALLS = 5000
_MAX_CHECKS = 12
_LAST_CHECK_SECONDS = 20


class Activity(NamedTuple):
    """What a command was seen to do. All times but `started` are those of the monotonic clock."""

    started: int  # by the clock of the file system
    ended: float
    listed: WatchList
    opened: Mapping[str, float]  # the latest is last
    jobs: Sequence[Job]
    tools_ended: Mapping[int, float]  # by process ID
    most_at_once: int
    has_nvcc: bool
    oom_kills: int | None  # None if the kernel does not count them


class Watched(NamedTuple):
    """What is known of a command's builds, apart from CMake's."""

    calls: Sequence[RunningCall] = ()
    report: Report | None = None  # on those calls
    ahead: Report | None = None  # on the commands that were read before it began; the user has seen it
    is_stop: bool = False
    activity: Activity | None = None

    def news(self) -> Report | None:
        """Return the warnings that are left to show. A call may have been a test that is allowed to fail."""
        if not self.report:
            return None
        serious = [each for each in self.report.findings if each.severity != "note"]
        kept = [x for x in serious if _is_new(x, self.ahead) and _outlasts_the_build(x)]
        fix = self.report.fix if kept == serious else None
        return downgrade_errors(replace(self.report, findings=tuple(kept), fix=fix)) if kept else None


def _is_new(finding: Finding, ahead: Report | None) -> bool:
    known = {each.code for each in ahead.findings if each.severity != "note"} if ahead else set()
    return finding.code not in known and finding.code != "not-checked"


def _outlasts_the_build(finding: Finding) -> bool:
    """Return whether a finding still holds once the build has succeeded."""
    return finding.stage not in ("compile", "link") or finding.code in ("arch-uncovered", "arch-native")


class Watcher:
    """One thread looks for nvcc. A second one, which only a command with CUDA gets, runs the checks."""

    def __init__(
        self,
        machine: Machine,
        settings: Settings,
        command: Sequence[str],
        ahead: Report | None,
        say: Callable[[str], None],
    ) -> None:
        self._machine, self._settings, self._ahead, self._say = machine, settings, ahead, say
        self._command = command
        self._calls: list[RunningCall] = []
        self._report: Report | None = None
        self._has_ended, self._has_news = threading.Event(), threading.Event()
        self._looker: threading.Thread | None = None
        self._checker: threading.Thread | None = None
        self._listed = WatchList()
        self._opens: Opens | None = None
        self._jobs: Jobs | None = None
        self._kills: int | None = None
        self._ended = 0.0
        self.has_stopped_the_command = False

    def prepare(self) -> None:
        """Begin to watch files. The command must not have started yet."""
        self._listed = listed = watch_list(self._machine, self._command)
        self._kills = oom_kills()
        self._opens = Opens([*listed.compilers, *listed.binaries, *listed.sites])

    def start(self, pid: int) -> None:
        self._jobs = Jobs(pid)
        with suppress(RuntimeError):  # the system may refuse a new thread
            self._looker = self._thread(self._look, pid)

    def stop(self) -> None:
        """Stop looking, now that the command has ended."""
        self._has_ended.set()
        if self._opens:
            self._opens.interrupt()
            if self._looker:
                self._looker.join()
            self._opens.wait(0)
            self._opens.close()
        self._ended = time.monotonic()
        self._has_news.set()

    def result(self, started: int) -> Watched:
        """Return what was seen. `started` is when the command began, by the clock of the file system."""
        activity, jobs, kills = None, self._jobs, oom_kills()
        if jobs and self._opens:
            kills = None if kills is None or self._kills is None else kills - self._kills
            compiles = list(jobs.latest), jobs.tools_ended, jobs.most_at_once, jobs.has_nvcc
            activity = Activity(started, self._ended, self._listed, self._opens.times, *compiles, kills)
        if self._checker:
            self._checker.join(_LAST_CHECK_SECONDS)
        return Watched(self._calls, self._report, self._ahead, self.has_stopped_the_command, activity)

    def _thread(self, work: Callable[[int], None], pid: int) -> threading.Thread:
        def guarded() -> None:
            try:
                work(pid)
            except Exception as error:  # a bug in cudaguard must not block the command
                cause = obstacle(error) or bug_report(error, self._machine.verbose)
                self._say(f"cannot monitor nvcc calls: {cause}")

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _look(self, pid: int) -> None:
        if not (self._opens and self._jobs and os.path.exists("/proc/self")):
            return
        pause, spare, known = _SHORTEST_PAUSE, _MOST_SPARE_SECONDS, set[Job]()
        while not self._has_ended.is_set():
            spare = min(spare + pause / _PAUSE_FACTOR, _MOST_SPARE_SECONDS)
            spare -= self._wait(self._opens, self._jobs, pause, spare)
            began = time.thread_time()
            self._jobs.scan()
            self._jobs.measure()
            for job in self._jobs.running:
                if job not in known and is_checked_while_running(job) and len(self._calls) < _MAX_CALLS:
                    self._calls.append(job.call)
                    self._has_news.set()
                    self._checker = self._checker or self._thread(self._check, pid)
            known = set(self._jobs.running)
            pause = min(max(_SHORTEST_PAUSE, (time.thread_time() - began) * _PAUSE_FACTOR), 1)

    def _wait(self, opens: Opens, jobs: Jobs, seconds: float, spare: float) -> float:
        """Wait, and catch each compiler that starts meanwhile. Return the processor time that this took."""
        end, began = time.monotonic() + seconds, time.thread_time()
        while (left := end - time.monotonic()) > 0 and not self._has_ended.is_set():
            if time.thread_time() - began > spare:
                self._has_ended.wait(left)
                left = 0
            if not {*opens.wait(left)}.isdisjoint(self._listed.compilers):
                for delay in _START_DELAYS:
                    time.sleep(delay)
                    if jobs.scan():
                        break
        return time.thread_time() - began

    def _check(self, pid: int) -> None:
        # The real nvcc is trying these very commands, so a trial would add nothing.
        settings = replace(self._settings, trial="never", required=False, expect_cuda=False)
        install = read_install_command(self._machine, self._command)
        kinds: set[object] = set()
        shown: set[str] = set()
        has_ended, seen = False, 0
        while not has_ended and len(kinds) < _MAX_CHECKS:
            self._has_news.wait()
            self._has_news.clear()
            has_ended, calls = self._has_ended.is_set(), list(self._calls)
            new = {kind: call for call in calls[seen:] if (kind := kind_of(call)) not in kinds}
            seen = len(calls)
            kinds.update(new)
            with suppress(CannotCheck, InputError):
                for call in new.values():
                    if (
                        failing := check_running_extension(self._machine, settings, call, install)
                    ) and not has_ended:
                        self._report = failing
                        if failing.failed:
                            self._terminate(pid)
                        else:
                            self._say(f"{headline(failing.findings[0])}, so the extension may not work")
                        return
                self._report = check_calls(self._machine, settings, calls) if new else self._report
            news = Watched(report=self._report, ahead=self._ahead).news()
            for finding in news.findings if news and not self._has_ended.is_set() else ():
                if finding.code not in shown:
                    shown.add(finding.code)
                    self._say(f"{headline(finding)} (details after the build)")

    def _terminate(self, pid: int) -> None:
        if not self._has_ended.is_set():
            self.has_stopped_the_command = True
            for each in Descendants(pid).pids():
                with suppress(OSError):
                    os.kill(each, signal.SIGTERM)
