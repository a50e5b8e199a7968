"""Builds the summary that `run` prints after its command has ended."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...checks import compile_killed
from ...checks.helpers.severity import downgrade_errors
from ...errors import CannotCheck, InputError
from ...logs.clue import Clue
from ...logs.clues import find_clues
from ...logs.explain import explain
from ...logs.signatures import SIGNATURES
from ...machine.machine import Machine
from ...report import Finding, Report
from ...run_journal import Entry
from ...settings import Settings
from ..build_message import build_message
from ..diagnose import explains
from ..pipeline import not_checked
from .configures import unreached_configures, verdicts, without_cuda
from .failed_install import explain_failed_install
from .failed_job import failed_job
from .finished import Finished
from .install_command import InstallCommand, read_install_command
from .installed_packages import check_installed_packages
from .killed_compile import explain_kill
from .last_step import check_last_step
from .last_words import LastWords
from .silent_failures import examine_program, has_failed_to_load
from .suspects import dropped_backend, examine
from .watcher import Activity, Watched
from .written_files import check_written_files

_HAS_FAILED = "cudaguard: the command failed because of a CUDA setup problem:"
_LAST_STEP = "cudaguard: the command failed, probably because its last CUDA step cannot work:"
_WAS_KILLED = "cudaguard: the command failed for lack of memory:"
_IN_THE_OUTPUT = "cudaguard: the output shows a CUDA setup problem, which may not be why the command failed:"
_HAS_FALLEN_BACK = "cudaguard: the command fell back to the CPU:"
_WAS_STOPPED = "cudaguard: the build was stopped because its result would not work:"
_FROM_NVCC = "cudaguard: found problems in the nvcc calls that the command made:"
_FROM_FILES = "cudaguard: after checking the files that the command wrote:"
_FROM_PACKAGES = "cudaguard: after checking the packages that the command asked for:"
_INTERRUPTED = (124, 130, 143)  # from `timeout`, and from a shell after SIGINT or SIGTERM
_QUOTED_SYMPTOM = re.compile(rb"you would see: .*")  # our quote of an error that has not happened


class Summary(NamedTuple):
    text: str
    is_stop: bool = False  # fail even if the command succeeded


def summarize(
    machine: Machine,
    settings: Settings,
    command: Sequence[str],
    finished: Finished,
    entries: Sequence[Entry],
    started: int,
    watched: Watched,
) -> Summary:
    """Return the guard's messages that the user has not seen, and the cause of a CUDA failure.

    `started` is when the command began, by the clock of the file system.
    """
    message_for = partial(build_message, settings=settings, env=machine.env)
    if watched.is_stop and watched.report:
        return Summary(f"{_WAS_STOPPED}\n{message_for(watched.report)}", is_stop=True)
    clues = find_clues(io.BytesIO(_QUOTED_SYMPTOM.sub(b"", finished.output)))
    entries = [*unreached_configures(machine, clues, started), *entries]
    results = list(verdicts(machine, command, entries, started, checks=not finished.status))
    messages = [
        f"cudaguard: while configuring {each.path}:\n{each.message}"
        for each in results
        if each.message and not (each in entries and _was_shown(each.message, finished.output))
    ]
    if stops := [each for each in results if each.kind == "stopped"]:
        # A script that continues after a stop, for example to build for the CPU, keeps its own status.
        return Summary("\n".join(messages), is_stop=any(each not in entries for each in stops))
    if not finished.status and (cpu_only := without_cuda(machine, entries, clues)):
        message = (
            f"expect-cuda is on, but the command configured only builds without CUDA: {', '.join(cpu_only)}"
        )
        finding = Finding("cuda-absent", "error", "run", message)
        report = Report("", failed=settings.mode != "WARN", findings=(finding,))
        return Summary("\n".join([*messages, message_for(report)]), is_stop=report.failed)
    directories = [each.path for each in reversed(entries) if each.kind != "made"]
    cause = _cause(machine, settings, command, finished, directories, clues, watched)
    install = read_install_command(machine, command) if machine.platform.models_builds else None
    if (
        install
        and not finished.status
        and (installed := _check_installed(install, settings, started, finished.output))
    ):
        messages.append(f"{_FROM_PACKAGES}\n{message_for(installed)}")
        return Summary("\n".join(messages), is_stop=installed.failed)
    written = None
    has_demands = settings.target_arch or settings.target_driver or settings.expect_cuda or settings.required
    if not finished.status and has_demands and machine.platform.models_builds:
        has_cuda = bool(results) or any(each.kind in ("nvcc", "nvcc-on-path") for each in clues)
        written = check_written_files(machine, settings, command, started, watched, results, has_cuda)
    if written and (text := message_for(written)):
        messages.append(f"{_FROM_FILES}\n{text}")
    elif not cause and (news := watched.news()):
        messages.append(f"{_FROM_NVCC}\n{message_for(news)}")
    return Summary("\n".join(filter(None, [*messages, cause])), is_stop=bool(written and written.failed))


def _check_installed(
    install: InstallCommand, settings: Settings, started: int, output: bytes
) -> Report | None:
    try:
        return check_installed_packages(install, settings, started, output)
    except (CannotCheck, InputError) as reason:
        return not_checked("the installed packages", str(reason), install.machine, settings)


def _cause(
    machine: Machine,
    settings: Settings,
    command: Sequence[str],
    finished: Finished,
    directories: Sequence[str],
    clues: Sequence[Clue],
    watched: Watched,
) -> str:
    """Return the explanation of a CUDA failure or of a fall-back to the CPU, if there was one."""
    report = None if machine.platform.models_builds else examine_program(machine, settings, command, finished)
    if report:
        return _with_heading(machine, settings, report, has_failed=has_failed_to_load(finished))
    has_fallen_back = any(SIGNATURES[each.kind].is_fallback for each in clues if each.kind in SIGNATURES)
    seen = [each for each in explain(clues, is_from_here=True) if each.code not in settings.ignore]
    activity = None if finished.status in (0, *_INTERRUPTED) else watched.activity
    words = LastWords(finished.output)
    if activity and _ran_out_of_memory(settings, activity, words, clues, seen):
        report = explain_kill(machine, settings, command, activity)
        return f"{_WAS_KILLED}\n{build_message(report, settings, machine.env)}"
    # The output's word for a kill stands only in a CUDA build, and where the kernel keeps no count.
    if watched.activity and not (activity and activity.oom_kills is None and _compiles_cuda(activity, clues)):
        seen = [each for each in seen if each.code != compile_killed.CODE]
    install = read_install_command(machine, command) if machine.platform.models_builds else None
    with suppress(CannotCheck, InputError):
        if (
            install
            and finished.status
            and (report := explain_failed_install(install, settings, finished.output, clues, seen))
        ):
            return _with_heading(machine, settings, report, has_failed=True)
    seen = seen if finished.status or has_fallen_back else []
    report = examine(machine, settings, command, directories, clues, seen, watched.calls) if seen else None
    last = not report and activity and check_last_step(machine, settings, activity, words, directories)
    # A wrapper's own message may be known too, but the call that failed is the better witness.
    if last and (not seen or explains(last, seen) or last.findings[0].stage in ("compile", "link")):
        heading = _HAS_FAILED if explains(last, seen) else _LAST_STEP
        return f"{heading}\n{build_message(replace(last, failed=False), settings, machine.env)}"
    if seen:
        report = report or Report("", findings=tuple(seen))
        if finished.status and words.have_a_mistake:
            return f"{_IN_THE_OUTPUT}\n{build_message(replace(report, failed=False), settings, machine.env)}"
        return _with_heading(machine, settings, report, has_failed=bool(finished.status))
    report = dropped_backend(machine, settings, clues)
    return _with_heading(machine, settings, report, has_failed=False) if report else ""


def _compiles_cuda(activity: Activity, clues: Sequence[Clue]) -> bool:
    return activity.has_nvcc or any(each.kind in ("nvcc", "nvcc-on-path", "torch-build") for each in clues)


def _ran_out_of_memory(
    settings: Settings, activity: Activity, words: LastWords, clues: Sequence[Clue], seen: Sequence[Finding]
) -> bool:
    """Return whether the kernel has killed a process, and that was a compiler in a CUDA build."""
    if not (activity.oom_kills and _compiles_cuda(activity, clues)) or compile_killed.CODE in settings.ignore:
        return False
    if seen:
        return any(each.code == compile_killed.CODE for each in seen)
    # The count includes the other processes of the cgroup.
    return bool(failed_job(activity)) and not (words.have_a_compile_error or words.have_a_mistake)


def _with_heading(machine: Machine, settings: Settings, report: Report, *, has_failed: bool) -> str:
    # The command has already ended, so this is not a stop that the user could override.
    report = replace(report, failed=False) if has_failed or settings.expect_cuda else downgrade_errors(report)
    heading = _HAS_FAILED if has_failed else _HAS_FALLEN_BACK
    return f"{heading}\n{build_message(report, settings, machine.env)}"


def _was_shown(message: str, output: bytes) -> bool:
    return all(each.encode() in output for each in re.findall(r"(?:error|warning)\[[a-z-]+\]", message))
