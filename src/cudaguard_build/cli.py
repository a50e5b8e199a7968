"""The command line. Exit status: 0 no error, 1 findings, 2 bad usage, input or machine, 3 internal error."""

import argparse
import gc
import glob
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from .api import diagnose, probe
from .arguments import build_parser
from .checks import CHECKS
from .cmake_values import constant
from .credentials import mask_credentials
from .errors import InputError, bug_report, obstacle
from .explanations import explanation
from .fixes.link_toolkit import link_toolkit
from .module_path import cmake_module
from .native import IS_WINDOWS
from .own_command import with_own_command
from .platforms.local import local_machine
from .progress import show_progress
from .render import FORMATS
from .render.color import colored
from .render.markdown import masked
from .render.text import printable
from .report import Report
from .settings import refuse


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Print paths as their original bytes. On Windows they are text that the code page may not encode.
        sys.stdout.reconfigure(errors="backslashreplace" if IS_WINDOWS else "surrogateescape")
    arguments = argparse.Namespace(verbose=None)
    try:
        try:
            build_parser().parse_args(argv, arguments)
            if sys.stdout is None and arguments.subcommand != "run":
                raise InputError("standard output is closed")
            status = _COMMANDS[arguments.subcommand](arguments)
        finally:
            if sys.stdout:
                sys.stdout.flush()
        return status
    except InputError as error:
        return _print_error(str(error), 2)
    except BrokenPipeError:
        return _print_error("the output is incomplete because the pipe was closed", 141)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if reason := obstacle(error):
            return _print_error(reason, 2)
        details = bug_report(error, _is_verbose(arguments))
        return _print_error(f"not checked: internal error in cudaguard: {details}", 3)
    finally:
        gc.freeze()  # skips the garbage collection at exit


def _is_verbose(arguments: argparse.Namespace) -> bool:
    """Consult only the flag and the variable, since reading the settings may be what failed."""
    return bool(arguments.verbose or constant(os.environ.get("CUDAGUARD_VERBOSE", "")))


def _print_error(line: str, status: int) -> int:
    with suppress(OSError):
        if sys.stderr:
            print(printable(f"cudaguard: {mask_credentials(line)}"), file=sys.stderr)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again at exit, with a traceback and a status of its own
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _print(value: object) -> int:
    print(value)
    return 0


def _use_utf8(stream: object) -> None:
    """Write UTF-8 on Windows, so that the paths in a fix survive a pipe. A console is not affected."""
    if IS_WINDOWS and isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _run(arguments: argparse.Namespace) -> int:
    from .commands.run.main import run_command  # a probe does not need what it imports

    command = arguments.command[arguments.command[:1] == ["--"] :]
    if not command:
        raise InputError(with_own_command("no command was given; for example: cudaguard run -- make"))
    own = ("command", "subcommand")
    flags = {name.replace("_", "-"): value for name, value in vars(arguments).items() if name not in own}
    _use_utf8(sys.stderr)
    return run_command(command, flags)


def _probe(arguments: argparse.Namespace) -> int:
    paths = arguments.paths
    if IS_WINDOWS:  # whose shells leave wildcards to the program
        paths = [path for each in paths for path in (glob.glob(each) if "*" in each else ()) or [each]]
    if arguments.commands == "-":
        arguments.commands = _standard_input()
    if arguments.image == "-":
        if (stream := _standard_input()).isatty():
            raise InputError(
                with_own_command("--image - reads a pipe: docker save NAME | cudaguard probe --image -")
            )
        arguments.image = stream
    return _report(arguments, partial(probe, *paths))


def _diagnose(arguments: argparse.Namespace) -> int:
    return _report(arguments, partial(diagnose, _standard_input() if arguments.log == "-" else arguments.log))


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise InputError("standard input is closed")
    return sys.stdin.buffer


def _report(arguments: argparse.Namespace, check: Callable[..., Report]) -> int:
    if arguments.format not in FORMATS:
        raise refuse("--format: unknown value", arguments.format, FORMATS)
    own = ("paths", "log", "format", "subcommand")
    with show_progress("checking", verbose=_is_verbose(arguments)):
        report = check(**{name: value for name, value in vars(arguments).items() if name not in own})
    rendered = FORMATS[arguments.format](report)
    if arguments.format == "markdown":
        home = os.path.expanduser("~")
        users = [os.environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME")]
        rendered = masked(rendered, home, [*users, os.path.basename(home)])
    _use_utf8(sys.stdout)
    print(colored(rendered, sys.stdout) if arguments.format == "text" else rendered)
    return int(report.failed)


def _install_toolkit(arguments: argparse.Namespace) -> int:
    from .commands.install_toolkit.main import install_toolkit

    machine = replace(local_machine(os.environ), verbose=_is_verbose(arguments))
    components = arguments.components or ()
    return _print(install_toolkit(machine, arguments.directory, arguments.cuda, arguments.python, components))


def _link_toolkit(arguments: argparse.Namespace) -> int:
    machine = replace(local_machine(os.environ), verbose=_is_verbose(arguments))
    with show_progress("linking the toolkit", verbose=machine.verbose):
        result = link_toolkit(machine, arguments.directory, arguments.nvcc, sys.path)
    return _print(result)


def _remember(arguments: argparse.Namespace) -> int:
    from .native.user_variables import remember

    return _print(remember(arguments.variable, arguments.directory))


def _explain(arguments: argparse.Namespace) -> int:
    if arguments.code is None:
        width = max(map(len, CHECKS))
        lines = (f"{code:{width}}  {CHECKS[code].EXPLANATION.splitlines()[0]}" for code in CHECKS)
        return _print("\n".join(lines))
    if arguments.code not in CHECKS:
        raise refuse("unknown code", arguments.code, CHECKS)
    return _print(with_own_command(explanation(arguments.code).rstrip()))


_COMMANDS: dict[str, Callable[[argparse.Namespace], int]] = {
    "run": _run,
    "probe": _probe,
    "diagnose": _diagnose,
    "explain": _explain,
    "install-toolkit": _install_toolkit,
    "link-toolkit": _link_toolkit,
    "remember": _remember,
    "cmake-module": lambda _: _print(cmake_module().as_posix()),
    "cmake-dir": lambda _: _print(cmake_module().parent.as_posix()),
}
