"""The guard for extensions that setuptools builds with torch.utils.cpp_extension."""

import os
import sys
import sysconfig
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..checks import CHECKS, cuda_absent
from ..errors import CannotCheck, InputError, bug_report, obstacle
from ..fixes.for_extension import ExtensionBackend
from ..fixes.for_installer import replace_cpu_torch
from ..fixes.plan import Command
from ..fixes.shell import format_fix
from ..inputs.extension_sources import ExtensionProject
from ..inputs.model import CheckInput
from ..inputs.torch_build import CppExtension
from ..machine.machine import Machine
from ..machine.toolkits import find_nvcc, toolkit_around
from ..platforms.local import local_machine, require_a_supported_system
from ..progress import show_progress
from ..python_env.active import active_environment
from ..python_env.environment import Environment, read_environment
from ..render.color import colored
from ..report import Report
from ..settings import Settings, load_settings
from ..simulate.hooks.torch import Torch, find_torch
from ..simulator import Simulator
from .build_message import build_message
from .pipeline import not_checked, report_on, without_fix

SUBJECT = "a torch extension"
_FEATURE = "checking a torch extension"


class Extension(NamedTuple):
    """What is known about the extension to build. An empty field is not known."""

    directory: str = ""  # that may hold its setup.py
    python: Environment | None = None  # that it is for
    python_include: str = ""  # the directory of Python.h, where `python` is not known
    components: tuple[str, ...] = ()  # the libraries that it needs
    isolation: str = ""  # what an isolated build environment has in place of this torch
    retry: Command = ()  # builds it without isolation


def guard_torch_extension() -> None:
    """Call this in setup.py. It exits, with the cause and a fix, if the CUDA sources will not build."""
    machine = local_machine(dict(os.environ))
    try:
        settings = load_settings(machine, CHECKS, project=machine.cwd)
    except InputError as error:
        sys.exit(f"cudaguard: {error}")
    machine = replace(machine, verbose=settings.verbose)
    if settings.mode == "OFF":
        return
    directories = (os.path.join(os.path.abspath(entry), "torch") for entry in sys.path)
    directory = next((each for each in directories if os.path.exists(f"{each}/version.py")), None)
    try:
        require_a_supported_system()
        machine.require_build_model(_FEATURE)
        if not directory:
            raise CannotCheck("torch is not installed in the build environment; try --no-build-isolation")
        if not (torch := Torch(machine, directory)).cuda:
            return
        with show_progress("checking the build", verbose=machine.verbose):
            extension = Extension(machine.cwd, python_include=sysconfig.get_path("include"))
            report = check_extension(machine, settings, torch, extension, is_trusted=True)
    except CannotCheck as reason:
        report = not_checked(SUBJECT, str(reason), machine, settings)
    except Exception as error:  # a bug in cudaguard must not block the build
        cause = obstacle(error) or f"internal error in cudaguard: {bug_report(error, machine.verbose)}"
        report = not_checked(SUBJECT, cause, machine, settings)
    text = colored(build_message(report, settings, machine.env), sys.stderr)
    if report.failed:
        sys.exit(text)
    if text:
        print(text, file=sys.stderr)


def probe_extension(machine: Machine, settings: Settings, python: str | None, nvcc: str | None) -> Report:
    """Check the build of an extension against the torch of an interpreter."""
    machine.require_build_model(_FEATURE)
    environment = read_environment(machine, python) if python else active_environment(machine)
    torch = find_torch(environment)
    if not torch:
        raise InputError(
            f"torch is not installed for {environment.python}; "
            "use --python to select the interpreter that will build the extension"
        )
    if not torch.cuda:
        if cuda_absent.CODE in settings.ignore:
            return Report(SUBJECT)
        finding, plan = replace_cpu_torch(
            machine, settings, environment, "so CUDA extensions cannot be built"
        )
        fix = format_fix(plan, settings.shell, machine.env) if plan else None
        return Report(SUBJECT, failed=True, findings=(replace(finding, stage="compile"),), fix=fix)
    if nvcc:
        if not (path := machine.which(nvcc)):
            raise InputError(f"{nvcc} does not exist or cannot be run")
        machine = machine.changed({"CUDA_HOME": os.path.dirname(os.path.dirname(path))})
    extension = Extension(machine.cwd, environment)
    return check_extension(machine, settings, torch, extension, is_trusted=environment.is_trusted)


def check_extension(
    machine: Machine,
    settings: Settings,
    torch: Torch,
    extension: Extension | None,
    *,
    is_trusted: bool,
    compiles: bool = True,
) -> Report:
    """Check an extension's build. Without an `extension`, the build is hypothetical and gets no fix.

    Unless torch's environment `is_trusted`, an nvcc in it is not tried: a log or a checkout can lead to any
    program under that name.
    """
    assert torch.cuda
    machine.require_build_model(_FEATURE)
    is_asked_for, known = extension is not None, extension or Extension()
    project = ExtensionProject(machine, known.directory)
    include = known.python.include if known.python else known.python_include
    rules = CppExtension(torch.directory, torch.version, torch.cuda, project, include)
    wheels = machine.fs.glob(os.path.dirname(torch.directory), "nvidia/cu*/bin/nvcc")
    nvccs = [*(candidate.nvcc for candidate in find_nvcc(machine)), *(wheels if is_trusted else ())]
    toolkits = tuple(map(partial(toolkit_around, machine), nvccs))

    def input_for(changed: Machine) -> CheckInput:
        config = rules.config(changed, compiles=compiles, is_asked_for=is_asked_for)
        assert config.torch
        return CheckInput(
            changed,
            toolkits=toolkits,
            nvcc_config=replace(
                config, components=known.components, torch=replace(config.torch, isolation=known.isolation)
            ),
            skipped=tuple(rules.skipped(changed)),
        )

    simulator = Simulator(machine, replace(settings, expect_cuda=False))
    with closing(ExtensionBackend(machine, input_for, known.python, known.retry)) as backend:
        simulation = simulator.run(input_for(machine))
        report = report_on(SUBJECT, simulation, simulator, backend if is_asked_for else None)
    if report.failed and not report.fix and (untried := [each for each in wheels if each not in nvccs]):
        reason = f"cudaguard runs {untried[0]} only if you activate its environment or pass --python"
        return without_fix(report, reason)
    return report
