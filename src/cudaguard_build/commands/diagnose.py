"""`diagnose`: runs the checks if the log is from this machine, and otherwise reports what it proves."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from .. import catalog
from ..architectures import from_cmake_list
from ..checks.helpers.severity import as_observed
from ..cmake_files.build_dir import BuildDir
from ..errors import CannotCheck, InputError
from ..fixes.for_shell import PLAIN_NVCC, ShellBackend
from ..formats.elf.binary import Binary
from ..inputs.plain_build import plain_build
from ..logs.clue import Clue
from ..logs.clues import find_clues
from ..logs.explain import explain, next_command
from ..logs.signatures import SIGNATURES
from ..machine.machine import Machine
from ..own_command import with_own_command
from ..platforms.local import require_a_supported_system
from ..python_env.environment import Environment, environment_around, read_environment
from ..report import SEVERITIES, Finding, Report, Skipped
from ..settings import Settings
from ..simulate.hooks.torch import find_torch
from ..simulator import Simulator
from .pipeline import report_on
from .probe_build_dir import probe_build
from .probe_machine import probe_machine
from .probe_paths import probe_given
from .torch_extension import Extension, check_extension

_SUBJECT = "the log"
_MAX_FILES = 20
_ON_ANY_MACHINE = ("/usr/", "/opt/")
_NOT_USER_FILES = ("site", "windows-site", "nvcc", "nvcc-on-path", "include-root")


def diagnose_log(
    machine: Machine,
    settings: Settings,
    log: BinaryIO,
    directory: BuildDir | None,
    python: str | None,
    nvcc: str | None,
) -> Report:
    with machine.timed("reading the log"):
        clues = find_clues(log)
    is_given = bool(directory or python is not None or nvcc)
    option = "" if is_given else _suggested_option(machine, clues)
    is_here = bool(is_given or option or _environments(machine, clues) or any(_files_here(machine, clues)))
    seen = [each for each in explain(clues, is_from_here=is_here) if each.code not in settings.ignore]
    if not seen:
        found = _errors_of_build(machine, settings, clues, directory)
        return found or Report(_SUBJECT, statement=_unrecognized(clues))
    if _has_passed(clues):
        statement = "the log ends in success, so it may only quote this error, or have recovered from it"
        return Report(
            _SUBJECT, findings=tuple(replace(x, severity="note") for x in seen), statement=statement
        )
    try:
        require_a_supported_system()
        settings = _settings_from_log(settings, seen)
        checked = _check_here(machine, settings, clues, seen, directory, python, nvcc) if is_here else None
    except CannotCheck as obstacle:
        return Report(_SUBJECT, failed=True, skipped=(Skipped("load", str(obstacle)),), findings=tuple(seen))
    if checked and (explains(checked, seen) or checked.outcome == "failed"):
        # The log shows that these predicted failures have happened.
        findings = (as_observed(x) if _matches_log(x, seen) else x for x in checked.findings)
        certain = sorted(findings, key=lambda each: SEVERITIES.index(each.severity))
        if certain and certain[0].severity == "error":
            return replace(checked, failed=True, findings=tuple(certain))
    if option:
        reason = f"to check this machine, add {option}"
    elif is_here:
        reason = (
            "the checks on this machine did not find that failure; "
            f"on the machine that failed, run: {next_command(clues)}"
        )
    else:
        reason = (
            "the log mentions no file on this machine; "
            "if the failure happened here, add --build-dir, --python or --nvcc"
        )
    return Report(_SUBJECT, failed=True, skipped=(Skipped("load", reason),), findings=tuple(seen))


def _suggested_option(machine: Machine, clues: Sequence[Clue]) -> str:
    """Return the option that names the log's build directory or nvcc. Checking those runs programs."""
    for clue in clues:
        if clue.kind == "build-folder" and os.path.exists(machine.absolute(f"{clue.detail}/CMakeCache.txt")):
            return shlex.join(["--build-dir", clue.detail])
    nvccs = (x.path for x in clues if x.kind == "nvcc" and not x.path.startswith(_ON_ANY_MACHINE))
    nvcc = next(filter(os.path.exists, nvccs), None)
    return shlex.join(["--nvcc", nvcc]) if nvcc else ""


def _errors_of_build(
    machine: Machine, settings: Settings, clues: Sequence[Clue], directory: BuildDir | None
) -> Report | None:
    """Return the report on a build that stopped in unknown words, if it cannot compile or link."""
    if directory and Clue("aborted") in clues:
        with suppress(CannotCheck):
            require_a_supported_system()
            report = probe_build(machine, settings, directory)
            if any(x.severity == "error" and x.stage in ("compile", "link") for x in report.findings):
                return report
    return None


def _has_passed(clues: Sequence[Clue]) -> bool:
    """Return whether a log ends in success, with no sign that a tool stopped or fell back to the CPU."""
    kinds = {each.kind for each in clues}
    has_fallen_back = any(SIGNATURES[each].is_fallback for each in kinds if each in SIGNATURES)
    return "success" in kinds and "aborted" not in kinds and not has_fallen_back


def _unrecognized(clues: Sequence[Clue]) -> str:
    statement = "the log shows no CUDA failure that cudaguard recognizes"
    if line := next((each.detail for each in clues if each.kind == "error-line"), None):
        statement += f". This line mentions CUDA: {line!r}"
    return (
        f"{statement}. To rule out a setup problem on the machine that failed, "
        f"repeat the failing command after `{with_own_command('cudaguard run')} --`, "
        f"or run: {next_command(clues)}"
    )


def _settings_from_log(settings: Settings, seen: Sequence[Finding]) -> Settings:
    """Return the settings for what a log shows: that something ran here, and whether it wanted a GPU."""
    saw_no_gpu = any(each.code in ("driver-absent", "driver-unusable") for each in seen)
    wanted_cuda = any(each.code == "cuda-absent" and each.stage == "run" for each in seen)
    return replace(
        settings,
        require_driver=settings.require_driver or saw_no_gpu,
        expect_cuda=settings.expect_cuda or wanted_cuda,
    )


def _check_here(
    machine: Machine,
    settings: Settings,
    clues: Sequence[Clue],
    seen: Sequence[Finding],
    directory: BuildDir | None,
    python: str | None,
    nvcc: str | None,
) -> Report | None:
    if directory:
        return probe_build(machine, settings, directory)
    kinds = {each.kind for each in clues}
    checks_build = machine.platform.models_builds and any(each.stage in ("compile", "link") for each in seen)
    if checks_build and "torch-build" in kinds:
        found = _environments(machine, clues) if python is None else [read_environment(machine, python)]
        for torch in (each for each in map(find_torch, found) if each and each.cuda):
            report = check_extension(machine, settings, torch, Extension(), is_trusted=python is not None)
            if explains(report, seen):
                return report
    if python is not None:
        return probe_given(machine, settings, [], python, nvcc, False)
    if not nvcc:
        return check_named(machine, settings, clues, seen)
    if checks_build and "cmake" not in kinds and (given := machine.which(nvcc)):
        path = os.pathsep.join([os.path.dirname(given), *machine.entries("PATH")])
        plain = check_plain_build(machine.changed({"PATH": path}), settings, clues, [given])
        if explains(plain, seen):
            return plain
    # This build is hypothetical, so its other problems say nothing about the log.
    typical = probe_machine(machine, settings, nvcc, False)
    return typical if explains(typical, seen) and "unlinked" not in kinds else None


def wanted_parts(clues: Sequence[Clue]) -> tuple[str, ...]:
    """Return the toolkit components whose headers the compiler did not find."""
    headers = (each.detail for each in clues if each.kind == "incomplete")
    return tuple(filter(None, map(catalog.component_of_header, headers)))


def check_plain_build(
    machine: Machine, settings: Settings, clues: Sequence[Clue], named: list[str]
) -> Report:
    """Check a build without CMake, with what its log asked for. `named` are the nvccs that it called."""
    machine.require_build_model("the check of a build without CMake")
    details = {each.kind: each.detail for each in clues}
    input_for = partial(
        plain_build,
        start=machine,
        named=named,
        architectures=tuple(from_cmake_list(details.get("architecture", ""))),
        components=wanted_parts(clues),
        libraries=[catalog.stem(each.library) for each in clues if each.kind == "no-flag"],
    )
    simulator = Simulator(machine, settings)
    with closing(ShellBackend(machine, input_for, PLAIN_NVCC)) as backend:
        report = report_on("the command", simulator.run(input_for(machine)), simulator, backend)
    if report.fix and "PATH" in report.fix.env and not (named or "nvcc-on-path" in details):
        summary = f"{report.fix.summary}, if this build uses the nvcc on PATH"
        return replace(report, fix=replace(report.fix, summary=summary, verified=()))
    return report


def _environments(machine: Machine, clues: Sequence[Clue]) -> list[Environment]:
    kind = "windows-site" if machine.platform.name == "Windows" else "site"
    sites = (machine.absolute(clue.path) for clue in clues if clue.kind == kind and "\0" not in clue.path)
    return [each for site in sites if (each := environment_around(machine, site))][:3]


def check_named(
    machine: Machine, settings: Settings, clues: Sequence[Clue], seen: Sequence[Finding]
) -> Report | None:
    """Check the files and environments that a log names, if they are here.

    A path may exist here by chance, so a result counts only if it is the failure that the log shows.
    """
    environments = _environments(machine, clues)
    files = list(dict.fromkeys(_files_here(machine, clues)))[:_MAX_FILES]
    try:
        reports = [probe_given(machine, settings, [], each, None, False) for each in environments]
        reports += [probe_given(machine, settings, files, None, None, False)] if files else []
    except InputError:
        return None
    report = next((each for each in reports if explains(each, seen)), None)
    if report and any(finding.stage == "link" for finding in seen):
        hint = Skipped("link", "pass --build-dir to check the link commands and get a permanent fix")
        return replace(report, skipped=(*report.skipped, hint))
    return report


def _files_here(machine: Machine, clues: Sequence[Clue]) -> Iterator[str]:
    for clue in clues:
        path = clue.path
        if clue.kind == "backend":
            path = f"{os.path.dirname(path)}/libggml-cuda.so"
        if not path or clue.kind in _NOT_USER_FILES:
            continue
        # A linker's paths are relative to wherever in the build directory it ran.
        inside = re.sub(r"^(\.\.?/)+", "", path)
        for candidate in (machine.absolute(x) for x in (path, inside, f"build/{inside}") if "\0" not in x):
            if isinstance(machine.platform.read_binary(machine.fs, candidate), Binary):
                yield candidate
                break


def explains(report: Report, seen: Sequence[Finding]) -> bool:
    """Return whether an error or a warning in a report matches a failure `seen` in the log."""
    return any(_matches_log(finding, seen) for finding in report.findings)


def _matches_log(finding: Finding, seen: Sequence[Finding]) -> bool:
    stems = {catalog.stem(name) for each in seen for name in each.libraries}
    codes = {each.code for each in seen if not each.libraries or each.code == "torch-mismatch"}
    if "jit-toolkit" in codes:  # with no toolkit at all, a package may miss its headers before its compiler
        stems.add("nvrtc")
    is_fallback = "cuda-absent" in codes
    # One error number can stand for a driver that is absent, hidden or too old.
    blames_driver = is_fallback or any(each.code.startswith("driver-") for each in seen)
    return finding.severity != "note" and bool(
        finding.code in codes
        or stems & set(map(catalog.stem, finding.libraries))
        or (is_fallback and (finding.libraries or finding.packages))
        or (blames_driver and finding.code.startswith("driver-"))
        or ("compile-failed" in codes and finding.stage == "compile")
        or (finding.code == "jit-toolkit" and codes & {"nvcc-absent", "parts-mismatch", "toolkit-incomplete"})
    )
