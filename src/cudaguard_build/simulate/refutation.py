"""Removes from a simulation the failures that a real run under `--confirm` has disproved.

Each failure has a key that stays the same while a fix is tried, so a fix is still held to any new failure.
"""

from dataclasses import replace
from typing import Literal

from ..machine.trace import Resolution, Search, Unbound
from ..report import Finding
from .interpreter import Interpreter
from .outcome import Effect, Outcome
from .problem import Problem
from .result import Simulation

# What became of a failure when its statement worked: it did not happen, it was put off to the first call of
# a function, or the file was never loaded.
Fate = Literal["absent", "lazy", "not reached"]
_NOT_REACHED = "the real import succeeds without loading it"


def finding_key(finding: Finding) -> object:
    return finding.code, finding.message


def failure_key(run: Interpreter, failure: Search | Unbound | Problem, fate: Fate = "absent") -> object:
    if isinstance(failure, Unbound):
        return run.statement, fate, failure.requester.path, failure.symbol, failure.version
    return run.statement, fate, failure.name if isinstance(failure, Search) else failure.finding.message


def withdraw(simulation: Simulation, refuted: frozenset[object]) -> None:
    """Change the simulation so that the checks no longer see the failures with these keys."""
    simulation.refuted = refuted
    if not refuted or not simulation.imports:
        return
    changed: dict[Resolution, bool] = {}  # whether all that remains of its failures was never reached
    for run in simulation.imports.runs:
        run.problems = [each for each in run.problems if failure_key(run, each) not in refuted]
        for resolution in (each.resolution for each in run.outcomes if not each.resolution.works):
            _remove_failures(run, resolution, refuted)
            unbound = (each for each in resolution.unbound if not each.lazy)
            left: list[Search | Unbound] = [*resolution.failed, *unbound]
            if all(failure_key(run, each, "not reached") in refuted for each in left):
                changed[resolution] = bool(left)
    simulation.outcomes = [
        _revised(each, changed[each.resolution]) if each.resolution in changed else each
        for each in simulation.outcomes
    ]


def _remove_failures(run: Interpreter, resolution: Resolution, refuted: frozenset[object]) -> None:
    found = {each for each in resolution.failed if failure_key(run, each) in refuted}
    resolution.failed = [each for each in resolution.failed if each not in found]
    resolution.searches = [each for each in resolution.searches if each not in found]
    resolution.unbound = [
        replace(each, lazy=True) if failure_key(run, each, "lazy") in refuted else each
        for each in resolution.unbound
        if failure_key(run, each) not in refuted
    ]


def _revised(outcome: Outcome, is_unreached: bool) -> Outcome:
    if not is_unreached:
        return replace(outcome, is_for_another_torch=False)
    # The package may have caught the failure, and then lacks what that file does.
    return replace(outcome, doubt=_NOT_REACHED) if outcome.effect is Effect.FAILS else outcome
