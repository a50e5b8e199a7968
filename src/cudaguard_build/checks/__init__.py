"""One module per code: its rule, its explanation, and the edits that might fix it."""

import importlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ..errors import CannotCheck
from ..machine.machine import list_dir
from ..native import IS_WINDOWS
from ..report import Severity
from ..simulate.refutation import finding_key
from ..simulate.result import Simulation
from . import not_checked
from .helpers.protocol import Check, Problem

# Findings of one severity are reported in this order, causes before their effects. Other checks come last.
_ORDER = """
    nvcc_absent toolkit_stale toolkit_incomplete parts_mismatch host_compiler glibc_clash compile_failed
    cmake_too_old arch_unsupported arch_native arch_uncovered toolkits_disagree sysroot_mixed cxx_library
    torch_mismatch link_failed wheels_overlap file_damaged mixed_majors not_relocatable
    library_unreachable library_shadowed symbol_missing older_minor runpath_temporary shell_dependent
    library_too_old package_mismatch jit_toolkit requirement_broken triton_helper driver_shadowed
    driver_mismatch driver_too_old driver_ptx driver_link_broken driver_absent driver_unusable
    driver_refuses cuda_absent not_checked
""".split()  # noqa: SIM905


def _all_checks() -> Iterator[Check]:
    files = (name for name in list_dir(os.path.dirname(__file__)) if re.fullmatch(r"[a-z]\w*\.py", name))
    for name in dict.fromkeys([*_ORDER, *(name[:-3] for name in files)]):
        yield importlib.import_module(f"{__name__}.{name}")


CHECKS = {check.CODE: check for check in _all_checks()}


def find_problems(simulation: Simulation, codes: Iterable[str] = CHECKS) -> list[Problem]:
    """Run the checks of these codes, by default all, but for those that the setting `ignore` names."""
    checks = (CHECKS[code] for code in codes if code not in simulation.settings.ignore)
    return [problem for check in checks for problem in _find(check, simulation)]


def find_ignored_problems(simulation: Simulation) -> list[Problem]:
    """Return what the setting `ignore` hides. A fix need not fix these, and must not cause them."""
    problems: list[Problem] = []
    for code in sorted(simulation.settings.ignore):
        with suppress(CannotCheck):
            problems += [replace(problem, ignored=True) for problem in _find(CHECKS[code], simulation)]
    return problems


def _find(check: Check, simulation: Simulation) -> Iterator[Problem]:
    if IS_WINDOWS:
        from . import windows

    for problem in windows.find(check, simulation) if IS_WINDOWS else check.find(simulation):
        if finding_key(problem.finding) in simulation.refuted:
            continue
        found, severity = problem.finding, _severity(problem, simulation)
        predicts_failure = found.predicts_failure or (found.severity == "error" and severity == "note")
        yield replace(problem, finding=replace(found, severity=severity, predicts_failure=predicts_failure))


def _severity(problem: Problem, simulation: Simulation) -> Severity:
    finding, settings = problem.finding, simulation.settings
    if finding.code == not_checked.CODE:
        return "error" if settings.required else finding.severity
    runs_elsewhere = settings.runtime == "elsewhere"
    if finding.code.startswith("driver-"):
        is_about_here = not (settings.target_driver or settings.require_driver)
        # Nothing can use a GPU here, so this is a builder, and its libcuda is not the one that will run.
        runs_elsewhere |= bool(simulation.driver and simulation.driver.is_out_of_reach)
    else:
        is_about_here = finding.stage in ("load", "install") and not problem.is_shipped
    if is_about_here and runs_elsewhere:
        return "note"
    return "warning" if finding.severity == "error" and simulation.input.doubt else finding.severity
