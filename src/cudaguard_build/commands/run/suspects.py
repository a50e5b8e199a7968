"""Checks what a failed command has used, until a report explains the failure in its output."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...checks import CHECKS, container_host
from ...checks.helpers.gpu_options import DEVICE, GPUS, RUNTIME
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
from ..container_host import check_container_host
from ..diagnose import check_named, check_plain_build, explains, wanted_parts
from ..probe_build_dir import probe_if_generated
from ..probe_machine import probe_machine
from ..probe_paths import probe_given
from ..torch_extension import Extension, check_extension
from .build_tools import dir_of_command
from .install_command import PYTHON
from .processes import RunningCall
from .running_nvcc import check_calls

_MAX_DIRS = 4
Check = Callable[[], Report | None]


def examine(
    machine: Machine,
    settings: Settings,
    command: Sequence[str],
    directories: Sequence[str],
    clues: Sequence[Clue],
    seen: Sequence[Finding],
    nvccs: Sequence[RunningCall],
) -> Report | None:
    """Return the first report that explains the failures `seen` in the output.

    `directories` are build directories, and `nvccs` are the calls that the command was seen to make.
    """
    stages = {finding.stage for finding in seen}
    # What was run has shown that it runs here, and whether it wants a GPU.
    settings = replace(settings, mode="ERROR", runtime="here", required=False, expect_cuda=False)
    settings = replace(settings, require_driver="run" in stages)
    distinct = list(dict.fromkeys(directories))[:_MAX_DIRS]
    checks: list[Check] = [partial(_check_build_dir, machine, settings, each) for each in distinct]
    if any(each.code == container_host.CODE for each in seen):
        checks += _checks_for_engine(machine, settings, command)
    elif stages & {"load", "run"}:
        checks += _checks_for_command(machine, settings, command, seen)
    use = dir_of_command(machine, command)
    inside = replace(machine, cwd=use.directory) if use and os.path.isdir(use.directory) else machine
    checks.append(partial(check_named, inside, settings, clues, seen))
    checks += _checks_for_toolkit(machine, settings, command, clues, stages)
    # The output may show which variable chose the nvcc, and so lead to a better fix.
    checks += [partial(check_calls, machine, settings, nvccs)] if nvccs else []
    for check in checks:
        with suppress(CannotCheck, InputError):
            if (report := check()) and explains(report, seen):
                return report
    return None


def dropped_backend(machine: Machine, settings: Settings, clues: Sequence[Clue]) -> Report | None:
    """Return why ggml has loaded other backends, but not the CUDA backend beside them."""
    loaded = [machine.absolute(each.path) for each in clues if each.kind == "backend"]
    if not loaded or any("libggml-cuda" in each for each in loaded):
        return None
    if not os.path.exists(backend := f"{os.path.dirname(loaded[0])}/libggml-cuda.so"):
        return None
    settings = replace(settings, mode="ERROR", runtime="here", required=False, require_driver=True)
    report = probe_given(machine, settings, [backend], None, None, False)
    return report if report.failed else None


def _check_build_dir(machine: Machine, settings: Settings, path: str) -> Report | None:
    return probe_if_generated(machine, settings, read_build_dir(machine, path))


def _checks_for_command(
    machine: Machine, settings: Settings, command: Sequence[str], seen: Sequence[Finding]
) -> Iterator[Check]:
    """Yield the check of the command's program, or of its Python."""
    expecting = replace(settings, expect_cuda=any(each.code == "cuda-absent" for each in seen))
    program = machine.which(command[0]) or command[0]
    binary = machine.platform.read_binary(machine.fs, program)
    script = "" if isinstance(binary, Binary) else read_text(program, 256).partition("\n")[0]
    words = [program, *(script[2:].split() if script.startswith("#!") else ())]
    if python := next(filter(PYTHON.fullmatch, words), None):
        yield partial(probe_given, machine, expecting, [], python, None, False)
    elif isinstance(binary, Binary):
        chosen = expecting if opens_ggml_backends(binary) else settings
        yield partial(probe_given, machine, chosen, [program], None, None, False)


def _checks_for_engine(machine: Machine, settings: Settings, command: Sequence[str]) -> Iterator[Check]:
    """Yield the check of the engine that the command is, for the GPU option that it was given."""
    if (engine := os.path.basename(command[0])) in ("docker", "podman"):
        signs = {"nvidia.com/gpu": DEVICE, "--runtime": RUNTIME, "--gpus": GPUS}
        if option := next((x for sign, x in signs.items() if any(sign in word for word in command)), None):
            yield partial(check_container_host, machine, settings, engine, option)


def _checks_for_toolkit(
    machine: Machine, settings: Settings, command: Sequence[str], clues: Sequence[Clue], stages: set[Stage]
) -> Iterator[Check]:
    """Yield the check of the toolkit, as the kind of build that the output shows would find it.

    The output may be another machine's log, so a path in it is not reason enough to run a program.
    """
    kinds = {each.kind for each in clues}
    if "torch-build" in kinds:
        home = os.path.dirname(os.path.dirname(machine.which(command[0]) or ""))
        sites = (machine.absolute(each.path) for each in clues if each.kind == "site")
        for environment in filter(None, (environment_around(machine, each) for each in sites)):
            if (torch := Torch(machine, f"{environment.site}/torch")).cuda:
                is_trusted = os.path.normpath(environment.prefix) == os.path.normpath(home)
                extension = Extension(components=wanted_parts(clues))
                yield partial(check_extension, machine, settings, torch, extension, is_trusted=is_trusted)
    elif "cmake" not in kinds and stages & {"compile", "link"}:
        named, known = _nvccs(clues), {os.path.realpath(each.nvcc) for each in find_nvcc(machine)}
        is_build_tool = dir_of_command(machine, command)  # which prints the commands that it runs
        if is_build_tool or known.issuperset(map(os.path.realpath, filter(os.path.exists, named))):
            yield partial(check_plain_build, machine, settings, clues, named)
    if "cmake" in kinds or "run" in stages:
        yield partial(_check_machine, machine, settings, stages)


def _check_machine(machine: Machine, settings: Settings, stages: set[Stage]) -> Report | None:
    """Return the machine's report, unless it is only about the links of a hypothetical build."""
    if "run" in stages:
        others = {code for code in CHECKS if not code.startswith("driver-")}
        settings = replace(settings, ignore=settings.ignore | others)
    report = probe_machine(machine, settings, None, False)
    has_error = any(each.stage in ("compile", "run") and each.severity == "error" for each in report.findings)
    return report if has_error else None


def _nvccs(clues: Sequence[Clue]) -> list[str]:
    named = [each.path for each in clues if each.kind == "nvcc"]
    if named or any(each.kind == "nvcc-on-path" for each in clues):
        return named
    # The build failed before it ran nvcc.
    beside_headers = (f"{each.path}/bin/nvcc" for each in clues if each.kind == "include-root")
    return list(filter(os.path.exists, beside_headers))
