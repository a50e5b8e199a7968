"""Checks the packages that a successful pip or uv command was asked for."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from ... import catalog
from ...checks import CHECKS, cuda_absent, find_problems, library_unreachable, nvcc_absent
from ...checks.helpers.severity import downgrade_errors
from ...checks.helpers.torch_releases import is_built_here
from ...fixes.for_shell import ShellBackend
from ...fixes.plan import FixPlan, assignments
from ...fixes.shell import format_fix
from ...formats.cuda import involves_cuda, needs_torch
from ...formats.elf.binary import Binary
from ...inputs.installed import InstalledToolkits
from ...inputs.model import CheckInput
from ...local_files import modified
from ...machine.files import Disk
from ...machine.machine import Machine
from ...machine.versions import numbers
from ...python_env.distributions import Package
from ...python_env.installer import source_of
from ...report import Evidence, Finding, Report
from ...settings import Settings
from ...simulate.hooks import hook_for
from ...simulate.hooks.torch import find_torch
from ...simulate.torch_extensions import MISMATCH
from ...simulator import Simulator
from ..pipeline import plan_fix
from ..probe_paths import probe_given
from ..torch_extension import Extension, check_extension
from .install_command import InstallCommand
from .isolated_build import ANOTHER_TORCH

_IS_ON = r"(:BOOL)?=[\"']?(on|1|true|yes)\b"
_ASKS_GGML_FOR_CUDA = re.compile(rf"(GGML_CUDA|LLAMA_CUDA|LLAMA_CUBLAS){_IS_ON}", re.IGNORECASE)


def check_installed_packages(
    install: InstallCommand, settings: Settings, started: int, output: bytes
) -> Report | None:
    """Return the problems of the packages that were asked for. `started` is when the command began."""
    python, names = install.environment(), install.names
    asked = [x for x in python.packages.values() if x.name in names or _is_new_request(x, started)]
    asked = [
        x for x in asked if x.libraries or hook_for(x.machine, x.name).names or ".cu," in x.read("RECORD")
    ]
    if not asked:
        return None
    # Packages are often installed where there is no GPU, as in `docker build`.
    has_driver_demand = settings.require_driver or settings.target_driver
    of_driver = {code for code in CHECKS if code.startswith("driver-") and not has_driver_demand}
    only = frozenset(each.name for each in asked)
    own = replace(
        settings, ignore=settings.ignore | of_driver | {cuda_absent.CODE}, required=False, only_packages=only
    )
    report = probe_given(install.machine, own, [], python, None, False)
    report = replace(report, findings=tuple(each for each in report.findings if each.severity != "note"))
    mismatched = [
        x for x in asked if any(y.code == MISMATCH and x.name in y.packages for y in report.findings)
    ]
    built = [x for x in mismatched if install.is_isolated and _was_built(x, output)]
    if built and (torch := find_torch(python)) and torch.cuda and report.failed:
        retry = install.for_only("--no-build-isolation", *_from_source(built[0]))
        extension = Extension(install.directory, python, isolation=ANOTHER_TORCH, retry=retry)
        cause = check_extension(install.machine, settings, torch, extension, is_trusted=True)
        return replace(report, findings=(*report.findings, *cause.findings), fix=cause.fix)
    if cuda_absent.CODE not in settings.ignore and (
        cpu_only := _check_cuda(install, settings, asked, report)
    ):
        return cpu_only
    if not report.findings:
        return None
    # With --no-deps, a later command is expected to install what is missing.
    is_final = install.value("--no-deps") is None
    errors = (each for each in report.findings if each.severity == "error")
    if is_final and (settings.fail_on == "warning" or not all(_torch_may_load(x, report) for x in errors)):
        return report
    return downgrade_errors(report)


def _torch_may_load(finding: Finding, report: Report) -> bool:
    """Return whether a program that imports torch first may get the libraries that a finding is about."""
    majors = {numbers(row.cuda)[0] for row in report.packages if row.name == "torch" and row.cuda}
    is_unreachable = finding.code == library_unreachable.CODE
    return is_unreachable and all(majors & (catalog.majors(each) or majors) for each in finding.libraries)


def _was_built(package: Package, output: bytes) -> bool:
    """Return whether a package was compiled here, now or for the installer's cache."""
    name = package.name.replace("-", "[-_.]").encode()
    return is_built_here(package) or bool(
        re.search(rb"(?i)Building wheel for %s |%s-\S+-linux_\w+\.whl" % (name, name), output)
    )


def _from_source(package: Package) -> tuple[str, ...]:
    """Return the arguments with which pip and uv build a package again."""
    source = source_of(package) or [f"{package.name}=={package.version.partition('+')[0]}"]
    return "--force-reinstall", "--no-deps", "--no-cache-dir", "--no-binary", package.name, *source


def _is_new_request(package: Package, started: int) -> bool:
    """Return whether the command has installed a package from a path or a URL."""
    return modified(f"{package.info}/direct_url.json") >= started


def _check_cuda(
    install: InstallCommand, settings: Settings, asked: Sequence[Package], report: Report
) -> Report | None:
    """Return the report on a package that has no CUDA code although the command asked for it, if any."""
    env, disk = install.machine.env, Disk(install.machine)
    options = " ".join(
        [*(env.get(each, "") for each in ("CMAKE_ARGS", "SKBUILD_CMAKE_ARGS")), *install.words]
    )
    request = _ASKS_GGML_FOR_CUDA.search(f"{options} GGML_CUDA={env.get('GGML_CUDA')}")
    in_table = {row.name for row in report.packages}
    has_cuda_torch = any(row.name == "torch" and row.cuda for row in report.packages)
    for package in asked:
        files = (disk.read(f"{package.site}/{each}") for each in package.libraries)
        binaries = [each for each in files if isinstance(each, Binary)]
        if any(involves_cuda(each) or disk.cuda_release(each) for each in binaries):
            continue
        is_ggml = hook_for(package.machine, package.name).rebuild_command or "ggml" in " ".join(
            package.libraries
        )
        if is_ggml and package.name not in in_table and (request or settings.expect_cuda):
            cmake_args = f"{env.get('CMAKE_ARGS', '').strip()} -DGGML_CUDA=on".lstrip()
            variables = {} if request and request[1].upper() == "GGML_CUDA" else {"CMAKE_ARGS": cmake_args}
            return _cpu_only(
                install, settings, package, request[0] if request else "expect-cuda", variables, ()
            )
        is_forced = env.get("FORCE_CUDA") == "1"
        is_extension = has_cuda_torch and package.name != "torch" and any(map(needs_torch, binaries))
        if is_extension and (is_forced or settings.expect_cuda):
            variables, asker = (
                {} if is_forced else {"FORCE_CUDA": "1"},
                "FORCE_CUDA=1" if is_forced else "expect-cuda",
            )
            found = _cpu_only(install, settings, package, asker, variables, ("--no-build-isolation",))
            return found if settings.expect_cuda else downgrade_errors(found)  # it may have no CUDA variant
    return None


def _cpu_only(
    install: InstallCommand,
    settings: Settings,
    package: Package,
    request: str,
    variables: dict[str, str],
    flags: Sequence[str],
) -> Report:
    evidence = (
        Evidence("requested by", request),
        Evidence(
            "cause", "an installer keeps an installed, cached or prebuilt wheel, whatever the build options"
        ),
    )
    message = f"{package.name} {package.version} is installed without CUDA, so it will run on the CPU"
    words = (*flags, *_from_source(package))
    command, env = install.for_only(*words), install.machine.env
    plan = FixPlan((), "", ()) if flags else _toolkit_for_cmake(install.machine, settings)
    plan = replace(
        plan,
        summary="; ".join(filter(None, [plan.summary, f"build {package.name} from source"])),
        verified=(),
        assignments=(*plan.assignments, *assignments(env, variables)),
        commands=(command,),
    )
    ways = () if command else (f"install it again with: {' '.join(words)}",)
    finding = Finding(
        cuda_absent.CODE, "error", "run", message, evidence, alternatives=ways, packages=(package.name,)
    )
    fix = format_fix(plan, settings.shell, env) if command else None
    report = Report("", failed=settings.mode != "WARN", findings=(finding,), fix=fix)
    python = install.environment()
    if flags and (torch := find_torch(python)):  # a setup.py leaves CUDA out if it finds no toolkit
        forced = ("env", *map("=".join, variables.items())) if variables and command else ()
        extension = Extension(install.directory, python, retry=(*forced, *command))
        cause = check_extension(install.machine, settings, torch, extension, is_trusted=True)
        if cause.fix:
            return replace(report, findings=(finding, *cause.findings), fix=cause.fix)
    return report


def _toolkit_for_cmake(machine: Machine, settings: Settings) -> FixPlan:
    """Return the steps that give a new CMake build an nvcc, which are none if it finds one."""
    installed, simulator = (
        InstalledToolkits(machine),
        Simulator(machine, replace(settings, expect_cuda=False)),
    )

    def input_for(changed: Machine) -> CheckInput:
        typical = installed.typical_build(changed, trial="never")
        return replace(typical, build=replace(typical.build, directory=machine.cwd))

    simulation = simulator.run(input_for(machine))
    with closing(ShellBackend(machine, input_for)) as backend:
        plan = plan_fix(find_problems(simulation, [nvcc_absent.CODE]), simulation, simulator, backend)
    return plan or FixPlan((), "", ())
