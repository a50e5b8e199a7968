"""One module per code: its rule, its explanation, and the edits that might cure it."""

from collections.abc import Iterator
from dataclasses import replace

from ..facts.survey import Survey
from ..settings import Settings
from . import (
    driver_absent,
    library_shadowed,
    library_unreachable,
    mixed_majors,
    not_checked,
    nvcc_absent,
    older_minor,
    shell_dependent,
    symbol_missing,
)
from .fault import Check, Fault

_MODULES: tuple[Check, ...] = (
    mixed_majors,
    library_unreachable,
    library_shadowed,
    symbol_missing,
    older_minor,
    shell_dependent,
    driver_absent,
    nvcc_absent,
    not_checked,
)
CHECKS = {check.CODE: check for check in _MODULES}


def find_faults(survey: Survey, settings: Settings) -> list[Fault]:
    return list(_faults(survey, settings))


def _faults(survey: Survey, settings: Settings) -> Iterator[Fault]:
    for code, check in CHECKS.items():
        for fault in () if code in settings.ignore else check.find(survey):
            finding = fault.finding
            if code == not_checked.CODE:
                finding = replace(finding, severity="error") if settings.required else finding
            elif settings.runtime == "elsewhere" and finding.stage in ("load", "install"):
                finding = replace(finding, severity="note")
            yield replace(fault, finding=finding)
