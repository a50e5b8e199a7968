"""The guard for extensions that setuptools builds with torch.utils.cpp_extension."""

import glob
import os
import sys
from contextlib import closing
from dataclasses import replace

from ..checks import CHECKS, cuda_absent
from ..errors import CannotCheck, InputError, bug_report, obstacle
from ..fixes.for_shell import SETUPTOOLS, ShellBackend
from ..host import Host, read_text, require_linux
from ..inputs.model import CheckInput
from ..inputs.torch_build import CppExtension
from ..progress import show_progress
from ..python_env.active import active_environment
from ..python_env.environment import read_environment
from ..render.color import colored
from ..report import Finding, Report
from ..settings import Settings, load_settings
from ..simulate.hooks.torch import Torch, find_torch
from ..simulate.simulator import Simulator
from ..system.toolkit import find_nvcc, toolkit_around
from .build_message import build_message
from .pipeline import judge, not_checked, without_fix

SUBJECT = "a torch extension"
_FEATURE = "checking a torch extension"


def guard_torch_extension() -> None:
    """Call this in setup.py. It exits, with the cause and a fix, if the CUDA sources will not build."""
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
        require_linux(_FEATURE)
        if not folder:
            raise CannotCheck("torch is not installed in the build environment; try --no-build-isolation")
        if not Torch(folder).cuda:
            return
        with show_progress("checking the build", verbose=host.verbose):
            report = judge_extension(
                host, settings, Torch(folder), is_trusted=True, setup_code=_setup_code(host)
            )
    except CannotCheck as reason:
        report = not_checked(SUBJECT, str(reason), host, settings)
    except Exception as error:  # its own failure blocks nobody
        cause = obstacle(error) or f"internal error in cudaguard: {bug_report(error, host.verbose)}"
        report = not_checked(SUBJECT, cause, host, settings)
    text = colored(build_message(report, settings, host.env), sys.stderr)
    if report.failed:
        sys.exit(text)
    if text:
        print(text, file=sys.stderr)


def probe_extension(host: Host, settings: Settings, python: str | None, nvcc: str | None) -> Report:
    """Judge the build of an extension against the torch of an interpreter."""
    require_linux(_FEATURE)
    environment = read_environment(host, python) if python else active_environment(host)
    torch = find_torch(environment)
    if not torch:
        raise InputError(
            f"torch is not installed for {environment.python}; "
            "use --python to select the interpreter that will build the extension"
        )
    if not torch.cuda:
        message = (
            f"torch {torch.version} was built without CUDA, so CUDA extensions cannot be built against it"
        )
        ways = ("install a torch wheel that was built with CUDA",)
        finding = Finding(cuda_absent.CODE, "error", "compile", message, alternatives=ways)
        findings = () if finding.code in settings.ignore else (finding,)
        return Report(SUBJECT, failed=bool(findings), findings=findings)
    if nvcc:
        if not (path := host.which(nvcc)):
            raise InputError(f"{nvcc} does not exist or cannot be run")
        host = host.changed({"CUDA_HOME": os.path.dirname(os.path.dirname(path))})
    return judge_extension(
        host, settings, torch, is_trusted=environment.is_trusted, setup_code=_setup_code(host)
    )


def _setup_code(host: Host) -> str:
    return read_text(host.absolute("setup.py"))


def judge_extension(
    host: Host,
    settings: Settings,
    torch: Torch,
    *,
    is_trusted: bool,
    compiles: bool = True,
    setup_code: str | None = None,
    components: tuple[str, ...] = (),
) -> Report:
    """Judge a build with a fix. Without `setup_code` none has been asked for, and no fix is sought.

    `components` are libraries that the build is known to need. Unless torch's environment `is_trusted`, an
    nvcc in it is not tried: a log or a checkout can lead to any program under that name.
    """
    assert torch.cuda
    require_linux(_FEATURE)
    is_asked_for = setup_code is not None
    rules = CppExtension(torch.folder, torch.version, torch.cuda, setup_code or "")
    wheels = glob.glob(f"{glob.escape(os.path.dirname(torch.folder))}/nvidia/cu*/bin/nvcc")
    nvccs = [*(candidate.nvcc for candidate in find_nvcc(host)), *(wheels if is_trusted else ())]
    toolkits = tuple(map(toolkit_around, nvccs))

    def input_for(changed: Host) -> CheckInput:
        config = rules.config(changed, compiles=compiles, is_asked_for=is_asked_for)
        return CheckInput(
            changed,
            toolkits=toolkits,
            source_folder=host.cwd if setup_code else "",
            nvcc_config=replace(config, components=components),
            skipped=tuple(rules.skipped(changed)),
        )

    simulator = Simulator(host, replace(settings, expect_cuda=False))
    with closing(ShellBackend(host, input_for, SETUPTOOLS)) as backend:
        report = judge(SUBJECT, simulator.run(input_for(host)), simulator, backend if is_asked_for else None)
    if report.failed and not report.fix and (untried := [each for each in wheels if each not in nvccs]):
        return without_fix(
            report, f"cudaguard runs {untried[0]} only if you activate its environment or pass --python"
        )
    return report
