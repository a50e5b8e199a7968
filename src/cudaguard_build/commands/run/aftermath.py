"""Builds the summary that `run` prints after its command has ended."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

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
from ..pipeline import not_checked
from .configures import unreached_configures, verdicts, without_cuda
from .failed_install import explain_failed_install
from .finished import Finished
from .install_command import InstallCommand, read_install_command
from .installed_packages import check_installed_packages
from .silent_failures import examine_program, has_failed_to_load
from .suspects import dropped_backend, examine
from .watcher import Watched
from .written_files import check_written_files

_HAS_FAILED = "cudaguard: the command failed because of a CUDA setup problem:"
_HAS_FALLEN_BACK = "cudaguard: the command fell back to the CPU:"
_WAS_STOPPED = "cudaguard: the build was stopped because its result would not work:"
_FROM_NVCC = "cudaguard: found problems in the nvcc calls that the command made:"
_FROM_FILES = "cudaguard: after checking the files that the command wrote:"
_FROM_PACKAGES = "cudaguard: after checking the packages that the command asked for:"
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
    elif not cause and (news := watched.news(has_failed=bool(finished.status))):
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
    install = read_install_command(machine, command) if machine.platform.models_builds else None
    with suppress(CannotCheck, InputError):
        if (
            install
            and finished.status
            and (report := explain_failed_install(install, settings, finished.output, clues, seen))
        ):
            return _with_heading(machine, settings, report, has_failed=True)
    if seen and (finished.status or has_fallen_back):
        report = examine(machine, settings, command, directories, clues, seen, watched.calls)
        report = report or Report("", findings=tuple(seen))
        return _with_heading(machine, settings, report, has_failed=bool(finished.status))
    report = dropped_backend(machine, settings, clues)
    return _with_heading(machine, settings, report, has_failed=False) if report else ""


def _with_heading(machine: Machine, settings: Settings, report: Report, *, has_failed: bool) -> str:
    # The command has already ended, so this is not a stop that the user could override.
    report = replace(report, failed=False) if has_failed or settings.expect_cuda else downgrade_errors(report)
    heading = _HAS_FAILED if has_failed else _HAS_FALLEN_BACK
    return f"{heading}\n{build_message(report, settings, machine.env)}"


def _was_shown(message: str, output: bytes) -> bool:
    return all(each.encode() in output for each in re.findall(r"(?:error|warning)\[[a-z-]+\]", message))
