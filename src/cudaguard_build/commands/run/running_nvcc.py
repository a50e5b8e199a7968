"""Checks the calls of nvcc that a command was seen to make."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...builds.commands.calls import parse_call
from ...builds.commands.listing import Listing, list_calls
from ...builds.commands.shell import Step
from ...checks import build_isolated
from ...checks.helpers.severity import downgrade_errors
from ...errors import CannotCheck
from ...inputs.extension_sources import ExtensionProject
from ...machine.machine import Machine
from ...own_command import BUILD_ENVIRONMENT
from ...report import Report
from ...run_journal import users_own
from ...settings import Settings
from ...simulate.hooks.torch import Torch
from ..check_commands import CommandBuild, check_commands
from ..torch_extension import Extension, check_extension
from .install_command import InstallCommand
from .isolated_build import check_isolated_build
from .processes import Job, RunningCall

_TORCH_HEADERS = re.compile(r"(?:-I)?(/.*/torch)/include")

# CMake's builds are checked at configure. The rest are a build system's tests of the compiler.
_IGNORED_CALL = re.compile(r"CMakeFiles/|meson-private|\bconftest\b|flag_check")


def is_checked_while_running(job: Job) -> bool:
    texts = f"{job.call.directory}/", *job.call.words
    return job.is_nvcc and not (job.is_in_configure or any(map(_IGNORED_CALL.search, texts)))


def kind_of(nvcc: RunningCall) -> object:
    """Return a key that is equal for calls that need only one check between them."""
    with suppress(CannotCheck):
        if call := parse_call(nvcc.words, nvcc.directory):
            flags = tuple(each for each in call.flags if not each.startswith(("-D", "-I")))
            return call.program, call.action, flags
    return None


def outputs_of(calls: Sequence[RunningCall]) -> Iterator[str]:
    """Yield the programs and libraries that the calls have linked."""
    for nvcc in calls:
        with suppress(CannotCheck):
            if (call := parse_call(nvcc.words, nvcc.directory)) and call.action == "link":
                yield call.output


def check_calls(machine: Machine, settings: Settings, calls: Sequence[RunningCall]) -> Report | None:
    """Check the calls of the latest nvcc as one build, in that call's environment."""
    last = calls[-1]
    steps = [Step(shlex.join(x.words), x.directory) for x in calls if x.words[0] == last.words[0]]
    machine_of_tools = partial(_call_machine, last, machine)

    def read(changed: Machine) -> Listing:
        return list_calls(machine_of_tools(changed), steps)

    listing = read(machine)
    if not listing.calls:
        return None
    build = CommandBuild("the command", machine.cwd, read, is_running=True, machine_of_tools=machine_of_tools)
    # The build has not been stopped, so a fix has to remove what it has built.
    return check_commands(machine, replace(settings, mode="WARN"), build, listing)


def check_running_extension(
    machine: Machine, settings: Settings, nvcc: RunningCall, install: InstallCommand | None
) -> Report | None:
    """Return the report on a torch extension that will not link or import. Unless certain, it only warns."""
    headers = next(filter(None, map(_TORCH_HEADERS.fullmatch, nvcc.words)), None)
    if not (headers and any(each.startswith("-DTORCH_EXTENSION_NAME=") for each in nvcc.words)):
        return None
    if not (torch := Torch(machine, headers[1])).cuda:
        return None
    if install and BUILD_ENVIRONMENT.search(torch.directory):
        isolated = check_isolated_build(install, settings, nvcc, torch)
        if isolated and any(each.code == build_isolated.CODE for each in isolated.findings):
            return isolated
    own = _call_machine(nvcc, machine, machine)
    retry = install.without_isolation() if install and not install.is_isolated else ()
    # The rest of what that check predicts has been settled by the time that nvcc runs.
    settled = frozenset(["arch-native", "arch-unsupported", "host-compiler", "torch-mismatch"])
    report = check_extension(
        own.changed({"CUDA_HOME": os.path.dirname(os.path.dirname(own.which(nvcc.words[0]) or ""))}),
        replace(settings, ignore=settings.ignore | settled),
        torch,
        Extension(nvcc.setup_directory, retry=retry),
        is_trusted=True,
        compiles=False,
    )
    if not any(each.stage == "link" and each.severity == "error" for each in report.findings):
        return None
    is_certain = ExtensionProject(machine, nvcc.setup_directory).must_link_cudart
    return report if is_certain and report.failed else downgrade_errors(report)


def _call_machine(nvcc: RunningCall, start: Machine, changed: Machine) -> Machine:
    """Return a call's machine after changes to the user's variables. Those that the build set are kept."""
    own = replace(start, env=nvcc.env, cwd=nvcc.directory).changed(users_own(nvcc.env))
    names = (name for name in {*start.env, *changed.env} if own.env.get(name) == start.env.get(name))
    return own.changed({name: changed.env.get(name) for name in names})
