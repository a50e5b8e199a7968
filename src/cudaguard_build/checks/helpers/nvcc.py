"""What the checks of a toolchain share: their finding, and the other toolkits to try."""

import os
from collections.abc import Iterable, Iterator

from ...edits import LinkToolkit, Remedy, UseCompiler
from ...report import Evidence, Finding, Severity
from ...simulate.result import Survey
from ...system.nvcc_config import Examination
from ...system.toolkit import Toolkit, is_wheels
from ...system.versions import dotted
from .protocol import Fault


def release(toolkit: Toolkit) -> str:
    return f"CUDA {dotted(toolkit.version) or 'of unknown version'}"


def others(survey: Survey, examined: Examination) -> list[Toolkit]:
    """Newest first, and those that CMake takes as they are before pip's wheels."""
    root = os.path.realpath(examined.toolkit.root) if examined.toolkit else None
    own = f"{root}/targets/"  # conda has a second nvcc under targets
    unique = {
        os.path.realpath(each.root): each
        for each in reversed(survey.scene.toolkits)
        if os.path.exists(each.nvcc)
    }
    usable = [
        toolkit
        for path, toolkit in unique.items()
        if toolkit.version and path != root and not path.startswith(own)
    ]
    return sorted(usable, key=lambda each: (not is_wheels(each), each.version), reverse=True)


def switches(survey: Survey, examined: Examination) -> Iterator[Remedy]:
    for toolkit in others(survey, examined):
        yield (LinkToolkit(toolkit.nvcc) if is_wheels(toolkit) else UseCompiler(toolkit.nvcc, toolkit.root),)


def fault(
    survey: Survey,
    code: str,
    message: str,
    evidence: Iterable[Evidence] = (),
    *,
    remedies: Iterable[Remedy] = (),
    alternatives: Iterable[str] = (),
    symptom: str | None = None,
    severity: Severity = "error",
) -> Fault:
    """Optional CUDA is never stopped."""
    examined = survey.examined
    assert examined
    toolkit = examined.toolkit
    rows = [Evidence("nvcc", f"{toolkit.nvcc} ({release(toolkit)})")] if toolkit else []
    rows += [
        *evidence,
        *(Evidence("also here", f"{x.nvcc} ({release(x)})") for x in others(survey, examined)[:4]),
    ]
    if severity == "error" and not examined.setup.required:
        severity = "warning"
    found = Finding(
        code, severity, "compile", message, tuple(rows), symptom=symptom, alternatives=tuple(alternatives)
    )
    return Fault(found, tuple(remedies))


def first_error(complaint: str) -> str:
    lines = complaint.splitlines()
    return next((line for line in lines if "error" in line or "fatal" in line), lines[0]).strip()[:300]
