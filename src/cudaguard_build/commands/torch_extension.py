"""The guard for extensions that setuptools builds with torch.utils.cpp_extension."""

import os
import sys
from contextlib import closing
from dataclasses import replace

from ..checks import CHECKS
from ..errors import CannotCheck, InputError, bug_report, obstacle
from ..fixes.for_shell import SETUPTOOLS, ShellBackend
from ..host import Host, require_a_supported_system
from ..inputs.model import CheckInput
from ..inputs.nvcc_from_env import for_setuptools
from ..render.text import problems
from ..report import Report
from ..settings import Settings, load_settings
from ..simulate.hooks.torch import Torch
from ..simulate.simulator import Simulator
from ..system.toolkit import find_nvcc, toolkit_around
from .pipeline import judge, not_checked

SUBJECT = "a torch extension"


def guard_torch_extension() -> None:
    """Call this in setup.py. It exits, with the cause and a fix, if the CUDA sources will not compile."""
    host = Host(dict(os.environ), os.getcwd())
    try:
        settings = load_settings(host, CHECKS, project=host.cwd)
    except InputError as error:
        sys.exit(f"cudaguard: {error}")
    host = replace(host, verbose=settings.verbose)
    if settings.mode == "OFF":
        return
    folders = (os.path.join(os.path.abspath(entry), "torch") for entry in sys.path)
    folder = next((each for each in folders if os.path.exists(f"{each}/version.py")), None)
    try:
        require_a_supported_system()
        if not folder:
            raise CannotCheck("torch is not installed where this is built; try --no-build-isolation")
        if not Torch(folder).cuda:
            return
        report = judge_extension(host, settings, Torch(folder))
    except CannotCheck as reason:
        report = not_checked(SUBJECT, str(reason), host, settings)
    except Exception as error:  # its own failure blocks nobody
        cause = obstacle(error) or f"a bug in the guard: {bug_report(error, host.verbose)}"
        report = not_checked(SUBJECT, cause, host, settings)
    if report.failed:
        sys.exit(problems(report))
    if text := problems(report):
        print(text, file=sys.stderr)


def judge_extension(
    host: Host, settings: Settings, torch: Torch, *, compiles: bool = True, finds_fix: bool = True
) -> Report:
    toolkits = tuple(toolkit_around(candidate.nvcc) for candidate in find_nvcc(host))
    release = (torch.version, torch.cuda) if torch.cuda else None

    def input_for(changed: Host) -> CheckInput:
        return CheckInput(
            changed, toolkits=toolkits, nvcc_config=for_setuptools(changed, release, compiles=compiles)
        )

    simulator = Simulator(host, replace(settings, expect_cuda=False))
    with closing(ShellBackend(host, input_for, SETUPTOOLS)) as backend:
        return judge(SUBJECT, simulator.run(input_for(host)), simulator, backend if finds_fix else None)
