"""Watches the command for calls of nvcc, and checks them while it runs."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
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
from .processes import Descendants, RunningNvcc
from .running_nvcc import check_calls, check_running_extension, kind_of

_SHORTEST_PAUSE = 0.1  # nvcc takes longer than this on any source that it accepts
_PAUSE_FACTOR = 50  # so that looking takes 2% of one core at most
_MAX_CALLS = 5000
_MAX_CHECKS = 12
_LAST_CHECK_SECONDS = 20


class Watched(NamedTuple):
    """What is known of a command's builds, apart from CMake's."""

    calls: Sequence[RunningNvcc] = ()
    report: Report | None = None  # on those calls
    ahead: Report | None = None  # on the commands that were read before it began; the user has seen it
    is_stop: bool = False

    def news(self, *, has_failed: bool) -> Report | None:
        """Return the warnings that are left to show. A call may have been a test that is allowed to fail."""
        if not self.report:
            return None
        serious = [each for each in self.report.findings if each.severity != "note"]
        kept = [x for x in serious if _is_new(x, self.ahead) and (has_failed or _outlasts_the_build(x))]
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
        self._calls: list[RunningNvcc] = []
        self._report: Report | None = None
        self._has_ended, self._has_news = threading.Event(), threading.Event()
        self._looker: threading.Thread | None = None
        self._checker: threading.Thread | None = None
        self.has_stopped_the_command = False

    def start(self, pid: int) -> None:
        with suppress(RuntimeError):  # the system may refuse a new thread
            self._looker = self._thread(self._look, pid)

    def stop(self) -> None:
        """Stop looking, now that the command has ended."""
        self._has_ended.set()
        if self._looker:
            self._looker.join()
        self._has_news.set()

    def result(self) -> Watched:
        if self._checker:
            self._checker.join(_LAST_CHECK_SECONDS)
        return Watched(self._calls, self._report, self._ahead, self.has_stopped_the_command)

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
        if not os.path.exists("/proc/self"):
            return
        descendants, pause = Descendants(pid), _SHORTEST_PAUSE
        while not self._has_ended.wait(pause) and len(self._calls) < _MAX_CALLS:
            began = time.thread_time()
            for call in descendants.new_nvccs():
                is_alike = self._calls and self._calls[-1].env == call.env  # one copy saves memory
                self._calls.append(call._replace(env=self._calls[-1].env) if is_alike else call)
                self._has_news.set()
                self._checker = self._checker or self._thread(self._check, pid)
            pause = min(max(_SHORTEST_PAUSE, (time.thread_time() - began) * _PAUSE_FACTOR), 1)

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
            news = Watched(report=self._report, ahead=self._ahead).news(has_failed=False)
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
