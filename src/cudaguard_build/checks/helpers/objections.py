"""Turns what a package's hook objects to into problems."""

from collections.abc import Iterator

from ...report import Finding, Severity
from ...simulate.result import Simulation
from .protocol import Problem


def objections(simulation: Simulation, code: str) -> Iterator[Problem]:
    for each in simulation.imports.objections if simulation.imports else ():
        if each.code == code:
            severity: Severity = "note"
            if each.effect:
                severity = "error" if each.effect.is_error(simulation.settings.expect_cuda) else "warning"
            found = Finding(
                code,
                severity,
                "load",
                each.message,
                each.evidence,
                symptom=each.symptom,
                alternatives=each.alternatives,
                packages=(each.package,) if each.effect else (),
            )
            yield Problem(found, each.remedies)
