"""The command line's grammar and help texts. docs/write_cli.py turns them into the CLI reference."""

import argparse
from collections.abc import Callable
from typing import NoReturn

from . import __version__
from .errors import InputError
from .own_command import NAME, own_command_text
from .render import FORMATS

_AddCommand = Callable[..., argparse.ArgumentParser]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog.replace(NAME, own_command_text() or NAME, 1)} --help)")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. It stores the name of the command as `subcommand`."""
    parser = _Parser(
        prog=NAME, description="Find out why a CUDA build will not compile, link or start, and how to fix it."
    )
    parser.add_argument(
        "--version", action="version", version=f"{NAME} {__version__}", help="print the version and exit"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")

    def add(name: str, summary: str, details: str = "", usage: str | None = None) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {details}".rstrip()
        command = commands.add_parser(name, help=summary, description=description, usage=usage)
        command.set_defaults(subcommand=name)
        return command

    _add_run(add)
    _add_probe(add)
    _add_diagnose(add)
    _add_utilities(add)
    return parser


def _add_run(add: _AddCommand) -> None:
    command = add(
        "run",
        "run a build or a program, and stop or explain a CUDA failure",
        "The exit status is the command's own, or 1 if cudaguard stops it.",
        usage="%(prog)s [options] -- COMMAND...",
    )
    command.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the command to run, with its arguments"
    )
    command.add_argument(
        "--mode",
        metavar="ERROR|WARN|OFF|REPAIR",
        help="stop on an error (default), only warn, check nothing, or repair a CMake build and continue",
    )
    _add_settings(command)
    _add_message_options(command)


def _add_probe(add: _AddCommand) -> None:
    command = add(
        "probe",
        "check this machine, a Python environment, a build, built files or a container image",
        "With no arguments, it checks the CUDA toolkit, the driver and the active Python environment.",
        usage="%(prog)s [options] [PATH ...]",
    )
    command.add_argument(
        "paths", nargs="*", metavar="PATH", help="programs, libraries, directories or wheels to check"
    )
    command.add_argument("--build-dir", metavar="DIR", help="check a CMake, Meson or Ninja build directory")
    command.add_argument(
        "--commands", metavar="FILE", help="check the output of `make -n`; use - for standard input"
    )
    command.add_argument(
        "--image",
        metavar="SOURCE",
        help="check a `docker save` archive, an OCI layout or a root directory; use - for standard input",
    )
    command.add_argument("--platform", metavar="OS/ARCH", help="the image's platform (default: linux/amd64)")
    command.add_argument(
        "--image-env", action="append", metavar="NAME=VALUE", help="a variable to add to the image's ENV"
    )
    command.add_argument(
        "--torch-extension", action="store_true", help="check that a PyTorch CUDA extension can be built"
    )
    command.add_argument(
        "--confirm", action="store_true", help="also run the real imports, and initialize the driver"
    )
    _add_report_options(command)
    _add_settings(command)
    _add_message_options(command)


def _add_diagnose(add: _AddCommand) -> None:
    command = add("diagnose", "explain a failure from its log", usage="%(prog)s [options] LOG")
    command.add_argument("log", metavar="LOG", help="the log file; use - for standard input")
    command.add_argument("--build-dir", metavar="DIR", help="the CMake build directory that failed")
    _add_report_options(command)
    _add_message_options(command)


def _add_utilities(add: _AddCommand) -> None:
    command = add("explain", "explain a finding code, or list all codes")
    command.add_argument("code", nargs="?", metavar="CODE", help="a code, such as library-unreachable")

    command = add(
        "install-toolkit",
        "download a CUDA toolkit into a directory, without root",
        "This is the only command that uses the network.",
    )
    command.add_argument("directory", metavar="DIR", help="the directory to create")
    command.add_argument(
        "--cuda", metavar="X.Y", help="the release (default: one that fits torch, the driver and the GPU)"
    )
    command.add_argument("--python", metavar="EXE", help="fit the torch of this Python interpreter")
    command.add_argument(
        "--with",
        action="append",
        dest="components",
        metavar="LIBRARIES",
        help="comma-separated libraries to add, such as cufft,cublas_static",
    )
    _add_verbose(command)

    command = add("link-toolkit", "create a standard CUDA toolkit directory from NVIDIA's pip wheels")
    command.add_argument("directory", metavar="DIR", help="the directory to create")
    command.add_argument(
        "--nvcc", metavar="EXE", help="the nvcc to link to (default: the one in this Python environment)"
    )
    _add_verbose(command)

    command = add("remember", "permanently set a user environment variable on Windows")
    command.add_argument("variable", choices=["PATH", "CUDA_PATH"], help="the variable to change")
    command.add_argument("directory", metavar="DIR", help="appended to PATH, or set as CUDA_PATH")

    add("cmake-module", "print the path of CudaGuard.cmake")
    add("cmake-dir", "print the directory that contains CudaGuard.cmake")


def _add_report_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--python", metavar="EXE", help="check the packages of this Python interpreter")
    command.add_argument("--nvcc", metavar="EXE", help="check this nvcc (default: the one a build would use)")
    command.add_argument(
        "--format", default="text", metavar="|".join(FORMATS), help="output format (default: text)"
    )


def _add_settings(command: argparse.ArgumentParser) -> None:
    switch = argparse.BooleanOptionalAction
    add = command.add_argument_group("check options").add_argument
    add(
        "--runtime",
        metavar="here|elsewhere",
        help="whether the result will run on this machine (default) or on another",
    )
    add(
        "--target-arch",
        metavar="LIST",
        help='GPUs to check against, such as 86,90 or 8.6 or H100 or "RTX 4090" (default: this machine\'s)',
    )
    add(
        "--target-driver",
        metavar="VERSION",
        help="driver version to check against, such as 570 or 570.86.15 (default: this machine's)",
    )
    add("--require-driver", action=switch, help="fail if there is no NVIDIA driver")
    add("--expect-cuda", action=switch, help="fail if the build or package does not use CUDA")
    add("--required", action=switch, help="fail if something essential could not be checked")
    add("--fail-on", metavar="error|warning", help="lowest severity that fails (default: error)")
    add(
        "--rehearse",
        metavar="auto|always|never",
        help="when to configure a second time to get CMake's exact commands (default: auto)",
    )
    add("--trial", metavar="auto|never", help="whether to run a small trial build (default: auto)")


def _add_message_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("output options")
    group.add_argument(
        "--ignore", action="append", metavar="CODES", help="comma-separated finding codes to ignore"
    )
    group.add_argument(
        "--shell", metavar="sh|fish|csh|powershell|cmd", help="shell syntax for the fix (default: $SHELL)"
    )
    _add_verbose(group)


def _add_verbose(container: argparse._ActionsContainer) -> None:
    container.add_argument(
        "--verbose",
        action="store_true",
        default=None,
        help="print each tool that is run, the time of each step, and tracebacks",
    )
