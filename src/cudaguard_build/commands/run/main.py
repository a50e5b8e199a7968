"""The steps of `cudaguard run`, from the settings to the exit status."""

import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from ...checks import CHECKS, compile_failed
from ...credentials import mask_credentials
from ...errors import CannotCheck, bug_report, obstacle
from ...local_files import modified, read_text, temporary_dir
from ...machine.machine import Machine
from ...native import IS_WINDOWS
from ...platforms.local import local_machine, require_a_supported_system
from ...progress import show_progress
from ...render.color import colored
from ...render.text import notes_to_show, printable
from ...report import Report
from ...run_journal import OPTIONS_VARIABLE, read_entries, users_own
from ...settings import Settings, as_options, as_variables, load_settings, misspelled_variables
from ..build_message import build_message
from .aftermath import summarize
from .ahead import check_ahead
from .arming import armed_variables, clean_up, prepare
from .build_tools import dir_of_command, tool_of
from .watcher import Watcher

_NOT_FOUND, _NOT_RUNNABLE = 127, 126  # the same as in a shell
_CONTROL_C_EXIT = 0xC000013A
_ENVIRONMENT_AT_START = "/proc/self/environ"


def run_command(command: Sequence[str], flags: Mapping[str, object]) -> int:
    """Run a command under the guard, and return its exit status. Raises InputError for a bad setting."""
    _reserve_closed_descriptors()
    machine = local_machine({**_environment(), OPTIONS_VARIABLE: json.dumps(as_options(flags))})
    settings = load_settings(machine, CHECKS, project=machine.cwd, flags=flags)
    for mistake in misspelled_variables(machine.env):
        _say(f"ignoring the {mistake}")
    machine = replace(
        machine.changed({**users_own(machine.env), **as_variables(machine, flags)}), verbose=settings.verbose
    )
    try:
        require_a_supported_system()
    except CannotCheck as reason:
        return _run_plainly(command, machine, str(reason))
    is_on = settings.mode != "OFF" and machine.platform.models_builds
    ahead = _check_ahead(machine, settings, command) if is_on else None
    if ahead and ahead.failed:
        return 1
    watcher = Watcher(machine, settings, command, ahead, _say)
    if IS_WINDOWS:  # each relay imports modules that the other system lacks
        from .piped_relay import end_like, relay
    else:
        from . import relay as on_linux
        from .signals import end_like

        relay = partial(on_linux.relay, on_start=watcher.start if is_on else lambda _: None)

    with ExitStack() as stack:
        armed, started = machine, sys.maxsize
        try:
            scratch = stack.enter_context(temporary_dir())
            armed, started = machine.changed(armed_variables(machine, command, scratch)), modified(scratch)
            prepare(armed, dir_of_command(armed, command))
            if is_on:
                watcher.prepare()
        except Exception as error:  # a bug in cudaguard must not block the command
            _say(f"not checked: {obstacle(error) or bug_report(error, machine.verbose)}")
        try:
            finished = relay(command, armed.env)
        except OSError as error:
            return _cannot_start(command, error)
        finally:
            watcher.stop()
            entries = read_entries(armed.env) if armed is not machine else []
            clean_up(entries)
    status = 1 if watcher.has_stopped_the_command else finished.status
    if finished.write_error:
        _say(f"could not write the command's output: {finished.write_error.strerror}")
        status = status or 1
    if settings.mode != "OFF" and not _was_interrupted(status):
        try:
            with show_progress("checking the result", verbose=machine.verbose):
                summary = summarize(
                    machine, settings, command, finished, entries, started, watcher.result(started)
                )
            status = status or int(summary.is_stop)
            _print(summary.text)
        except KeyboardInterrupt:
            pass
        except Exception as error:
            _say(f"the output was not checked: {obstacle(error) or bug_report(error, machine.verbose)}")
    return end_like(status)


def _check_ahead(machine: Machine, settings: Settings, command: Sequence[str]) -> Report | None:
    """Check the commands that make or Ninja is about to run, and print any problem."""
    try:
        if not tool_of(command)[0]:
            return None
        with show_progress("checking the build", verbose=machine.verbose):
            report = check_ahead(machine, settings, command)
    except Exception as error:  # a bug in cudaguard must not block the command
        _say(f"not checked: {obstacle(error) or bug_report(error, machine.verbose)}")
        return None
    if not report:
        return None
    message = build_message(report, settings, machine.env)
    if text := message or "\n".join(notes_to_show(report, [compile_failed.CODE])):
        _say("the build was not started:" if report.failed else "before the build starts:")
        _print(text)
    return report


def _reserve_closed_descriptors() -> None:
    """Keep our own files off closed standard descriptors. The command still finds them closed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def _was_interrupted(status: int) -> bool:
    if IS_WINDOWS:
        return status == _CONTROL_C_EXIT
    return -status in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)


def _environment() -> dict[str, str]:
    """Return the user's variables, with the LC_CTYPE that Python has replaced under the C locale."""
    env = dict(os.environ)
    if os.access(_ENVIRONMENT_AT_START, os.R_OK):
        env.pop("LC_CTYPE", None)
        entries = read_text(_ENVIRONMENT_AT_START).split("\0")
        env.update(each.partition("=")[::2] for each in entries if each.startswith("LC_CTYPE="))
    return env


def _run_plainly(command: Sequence[str], machine: Machine, reason: str) -> int:
    """Replace this process with the command. Windows, which has no exec, is always supported."""
    _say(f"not checked: {reason}")
    try:
        for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(command[0], list(command), machine.env)
    except OSError as error:
        return _cannot_start(command, error)


def _cannot_start(command: Sequence[str], error: OSError) -> int:
    hint = "; to set a variable, put it before `cudaguard` or use `env`" if "=" in command[0] else ""
    _say(f"cannot run {command[0]}: {error.strerror}{hint}")
    return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE


def _say(line: str) -> None:
    _print(printable(f"cudaguard: {mask_credentials(line)}"))


def _print(text: str) -> None:
    """Write to standard error. If that is closed or full, the command's status still stands."""
    if text and sys.stderr:
        try:
            print(colored(text, sys.stderr), file=sys.stderr, flush=True)
        except OSError:
            with suppress(OSError):  # or Python would try again at exit, and change the status
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
