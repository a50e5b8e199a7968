"""Puts what a failed command has used through the real checks, until one shows the failure in its output."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...builds.cmake.freshness import current_build_files
from ...checks import CHECKS
from ...cmake_files.build_dir import read_build_dir
from ...errors import CannotCheck, InputError
from ...formats.elf.binary import Binary
from ...inputs.binaries import opens_ggml_backends
from ...local_files import read_text
from ...logs.clue import Clue
from ...machine.machine import Machine
from ...machine.toolkits import find_nvcc
from ...python_env.environment import environment_around
from ...report import Finding, Report, Stage
from ...settings import Settings
from ...simulate.hooks.torch import Torch
from ..diagnose import check_named, check_plain_build, explains, wanted_parts
from ..probe_build_dir import probe_build
from ..probe_machine import probe_machine
from ..probe_paths import probe_given
from ..torch_extension import check_extension
from .build_tools import dir_of_command
from .processes import RunningNvcc
from .running_nvcc import check_calls

_MOST_DIRS = 4
_PYTHON = re.compile(r"(\S*/|.*\\)?python[\d.]*(\.exe)?")
Check = Callable[[], Report | None]


def examine(
    machine: Machine,
    settings: Settings,
    command: Sequence[str],
    directories: Sequence[str],
    clues: Sequence[Clue],
    told: Sequence[Finding],
    nvccs: Sequence[RunningNvcc],
) -> Report | None:
    """Return the first report that explains what the output has `told`.

    `folders` are those of builds, and `nvccs` are the calls that the command was seen to make.
    """
    stages = {finding.stage for finding in told}
    # What was run has shown that it runs here, and whether it wants a GPU.
    settings = replace(
        settings,
        mode="ERROR",
        runtime="here",
        required=False,
        require_driver="run" in stages,
        expect_cuda=False,
    )
    checks: list[Check] = [
        partial(_build_dir, machine, settings, each) for each in list(dict.fromkeys(directories))[:_MOST_DIRS]
    ]
    if stages & {"load", "run"}:
        checks += _of_what_ran(machine, settings, command, told)
    use = dir_of_command(machine, command)
    inside = replace(machine, cwd=use.directory) if use and os.path.isdir(use.directory) else machine
    checks.append(partial(check_named, inside, settings, clues, told))
    checks += _of_the_machine(machine, settings, command, clues, stages)
    # The output may tell which variable chose the nvcc, and so lead to a better fix.
    checks += [partial(check_calls, machine, settings, nvccs)] if nvccs else []
    for check in checks:
        with suppress(CannotCheck, InputError):
            if (report := check()) and explains(report, told):
                return report
    return None


def dropped_backend(machine: Machine, settings: Settings, clues: Sequence[Clue]) -> Report | None:
    """Return why ggml has loaded other backends, and not the one for CUDA that lies beside them."""
    loaded = [machine.absolute(each.path) for each in clues if each.kind == "backend"]
    backend = f"{os.path.dirname(loaded[0])}/libggml-cuda.so"
    if any("libggml-cuda" in each for each in loaded) or not os.path.exists(backend):
        return None
    settings = replace(settings, mode="ERROR", runtime="here", required=False, require_driver=True)
    report = probe_given(machine, settings, [backend], None, None, False)
    return report if report.failed else None


def _build_dir(machine: Machine, settings: Settings, path: str) -> Report | None:
    directory = read_build_dir(machine, path)
    return (
        probe_build(machine, settings, directory)
        if not machine.platform.models_builds or current_build_files(directory)
        else None
    )


def _of_what_ran(
    machine: Machine, settings: Settings, command: Sequence[str], told: Sequence[Finding]
) -> Iterator[Check]:
    """Yield the check of the command's program, or of its Python."""
    expecting = replace(settings, expect_cuda=any(each.code == "cuda-absent" for each in told))
    program = machine.which(command[0]) or command[0]
    binary = machine.platform.read_binary(machine.fs, program)
    script = "" if isinstance(binary, Binary) else read_text(program, 256).partition("\n")[0]
    words = [program, *(script[2:].split() if script.startswith("#!") else ())]
    if python := next(filter(_PYTHON.fullmatch, words), None):
        yield partial(probe_given, machine, expecting, [], python, None, False)
    elif isinstance(binary, Binary):
        chosen = expecting if opens_ggml_backends(binary) else settings
        yield partial(probe_given, machine, chosen, [program], None, None, False)


def _of_the_machine(
    machine: Machine, settings: Settings, command: Sequence[str], clues: Sequence[Clue], stages: set[Stage]
) -> Iterator[Check]:
    """Yield the check of the toolkit, as the kind of build that the output shows would find it.

    The output may be another machine's log, so a path in it is not reason enough to run a program.
    """
    kinds = {each.kind for each in clues}
    if "torch-build" in kinds:
        home = os.path.dirname(os.path.dirname(machine.which(command[0]) or ""))
        sites = (
            environment_around(machine, machine.absolute(each.path)) for each in clues if each.kind == "site"
        )
        for environment in filter(None, sites):
            if (torch := Torch(machine, f"{environment.site}/torch")).cuda:
                is_the_commands = os.path.normpath(environment.prefix) == os.path.normpath(home)
                check = partial(check_extension, machine, settings, torch, is_trusted=is_the_commands)
                yield partial(check, setup_code="", components=wanted_parts(clues))
    elif "cmake" not in kinds and stages & {"compile", "link"}:
        named, in_sight = _nvccs(clues), {os.path.realpath(each.nvcc) for each in find_nvcc(machine)}
        is_build_tool = dir_of_command(machine, command)  # which prints the commands that it runs
        if is_build_tool or in_sight.issuperset(map(os.path.realpath, filter(os.path.exists, named))):
            yield partial(check_plain_build, machine, settings, clues, named)
    if "cmake" in kinds or "run" in stages:
        yield partial(_machine, machine, settings, stages)


def _machine(machine: Machine, settings: Settings, stages: set[Stage]) -> Report | None:
    """Return the machine's report, unless all that it has is about the links of a made-up build."""
    if "run" in stages:
        others = {code for code in CHECKS if not code.startswith("driver-")}
        settings = replace(settings, ignore=settings.ignore | others)
    report = probe_machine(machine, settings, None, False)
    return (
        report
        if any(each.stage in ("compile", "run") and each.severity == "error" for each in report.findings)
        else None
    )


def _nvccs(clues: Sequence[Clue]) -> list[str]:
    named = [each.path for each in clues if each.kind == "nvcc"]
    if named or any(each.kind == "nvcc-on-path" for each in clues):
        return named
    # It has failed before it came to nvcc.
    beside_headers = (f"{each.path}/bin/nvcc" for each in clues if each.kind == "include-root")
    return list(filter(os.path.exists, beside_headers))
