"""One module per code: its rule, its explanation, and the edits that might cure it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ..errors import CannotCheck
from ..report import Finding, Severity
from ..simulate.result import Simulation
from . import (
    arch_native,
    arch_uncovered,
    arch_unsupported,
    compile_failed,
    cuda_absent,
    driver_absent,
    driver_link_broken,
    driver_mismatch,
    driver_ptx,
    driver_shadowed,
    driver_too_old,
    glibc_clash,
    host_compiler,
    library_shadowed,
    library_too_old,
    library_unreachable,
    mixed_majors,
    not_checked,
    nvcc_absent,
    older_minor,
    parts_mismatch,
    requirement_broken,
    runpath_temporary,
    shell_dependent,
    symbol_missing,
    toolkit_incomplete,
    toolkit_stale,
    toolkits_disagree,
    torch_mismatch,
    triton_helper,
    wheels_overlap,
)
from .helpers.protocol import Check, Fault

_MODULES: tuple[Check, ...] = (
    nvcc_absent,
    toolkit_stale,
    toolkit_incomplete,
    parts_mismatch,
    host_compiler,
    glibc_clash,
    compile_failed,
    arch_unsupported,
    arch_native,
    arch_uncovered,
    toolkits_disagree,
    mixed_majors,
    library_unreachable,
    library_shadowed,
    symbol_missing,
    older_minor,
    runpath_temporary,
    shell_dependent,
    library_too_old,
    torch_mismatch,
    wheels_overlap,
    requirement_broken,
    triton_helper,
    driver_shadowed,
    driver_mismatch,
    driver_too_old,
    driver_ptx,
    driver_link_broken,
    driver_absent,
    cuda_absent,
    not_checked,
)
CHECKS = {check.CODE: check for check in _MODULES}


def find_faults(simulation: Simulation) -> list[Fault]:
    checks = (check for code, check in CHECKS.items() if code not in simulation.settings.ignore)
    return [fault for check in checks for fault in _find(check, simulation)]


def find_ignored_faults(simulation: Simulation) -> list[Fault]:
    """Return what the setting `ignore` hides. A fix need not cure these, and must not cause them."""
    faults: list[Fault] = []
    for code in sorted(simulation.settings.ignore):
        with suppress(CannotCheck):
            faults += [replace(fault, ignored=True) for fault in _find(CHECKS[code], simulation)]
    return faults


def _find(check: Check, simulation: Simulation) -> Iterator[Fault]:
    for fault in check.find(simulation):
        yield replace(fault, finding=replace(fault.finding, severity=_severity(fault.finding, simulation)))


def _severity(finding: Finding, simulation: Simulation) -> Severity:
    settings = simulation.settings
    if finding.code == not_checked.CODE:
        return "error" if settings.required else finding.severity
    if finding.code.startswith("driver-"):
        is_about_here = not (settings.target_driver or settings.require_driver)
    else:
        is_about_here = finding.stage in ("load", "install")
    if is_about_here and settings.runtime == "elsewhere":
        return "note"
    return "warning" if finding.severity == "error" and simulation.input.doubt else finding.severity
