"""One module per code: its rule, its explanation, and the edits that might fix it."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ..errors import CannotCheck
from ..simulate.problem import Problem
from ..simulate.refutation import finding_key
from ..simulate.result import Simulation
from .helpers.protocol import Check
from .helpers.severity import with_severity

# Findings of one severity are reported in this order, causes before their effects. Other checks come last.
_ORDER = """
    build_isolated compile_killed image_refused cannot_execute
    nvcc_absent toolkit_stale toolkit_incomplete parts_mismatch host_compiler glibc_clash compile_failed
    cmake_too_old arch_unsupported arch_native arch_uncovered toolkits_disagree sysroot_mixed cxx_library
    torch_mismatch link_failed wheels_overlap file_damaged mixed_majors not_relocatable
    library_unreachable library_shadowed symbol_missing older_minor runpath_temporary shell_dependent
    library_too_old package_mismatch jit_toolkit requirement_broken triton_helper triton_ptxas
    driver_shadowed driver_mismatch driver_too_old driver_ptx driver_link_broken driver_absent
    driver_unusable driver_refuses container_host cuda_absent not_checked
""".split()  # noqa: SIM905


def _all_checks() -> Iterator[Check]:
    names = (x.name for x in pkgutil.iter_modules(__path__) if not x.ispkg)
    return (importlib.import_module(f"{__name__}.{name}") for name in dict.fromkeys([*_ORDER, *names]))


CHECKS = {check.CODE: check for check in _all_checks()}


def find_problems(simulation: Simulation, codes: Iterable[str] = CHECKS) -> list[Problem]:
    """Run the checks for these codes (default: all), except those in the `ignore` setting."""
    checks = (CHECKS[code] for code in codes if code not in simulation.settings.ignore)
    return [problem for check in checks for problem in _find(check, simulation)]


def find_ignored_problems(simulation: Simulation) -> list[Problem]:
    """Return the problems that the `ignore` setting hides. A fix may leave these, but not cause them."""
    problems: list[Problem] = []
    for code in sorted(simulation.settings.ignore):
        with suppress(CannotCheck):
            problems += [replace(problem, ignored=True) for problem in _find(CHECKS[code], simulation)]
    return problems


def _find(check: Check, simulation: Simulation) -> Iterator[Problem]:
    if check.CODE not in simulation.machine.platform.skipped_checks:
        problems = (x for x in check.find(simulation) if finding_key(x.finding) not in simulation.refuted)
        only = simulation.settings.only_packages
        wanted = (each for each in problems if not only or only.intersection(each.finding.packages))
        yield from (with_severity(each, simulation) for each in wanted)
