"""Builds one finding from the searches that fail for the same cause."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...edits import Remedy
from ...inputs.binaries import is_ggml_backend
from ...inputs.model import headline_order
from ...machine.machine import Machine
from ...machine.rules import RuleKind
from ...machine.trace import Search
from ...report import STAGES, Evidence, Finding, Severity
from ...simulate.outcome import Effect, Outcome
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from .evidence import listed, search_rows


class FailedSearch(NamedTuple):
    outcome: Outcome
    search: Search


def leading(failures: Iterable[FailedSearch]) -> FailedSearch:
    """Return the failure to report first: a certain, early one in the program that most likely matters."""

    def rank(failure: FailedSearch) -> tuple[object, ...]:
        outcome, title = failure.outcome, failure.outcome.resolution.root.title
        certainty = (outcome.optional, bool(outcome.doubt), outcome.effect is Effect.PARTLY)
        return (*certainty, STAGES.index(outcome.stage), *headline_order(title), len(failure.search.chain))

    return min(failures, key=rank)


def extent(failures: Iterable[FailedSearch]) -> int:
    return len({(outcome.stage, search.name, search.requester.title) for outcome, search in failures})


def names_at_stage(failures: Sequence[FailedSearch]) -> list[str]:
    stage = leading(failures).outcome.stage
    return list(dict.fromkeys(search.name for outcome, search in failures if outcome.stage == stage))


def searcher(outcome: Outcome) -> str:
    return outcome.linker.title if outcome.stage == "link" and outcome.linker else "the loader"


def consequence(failure: FailedSearch) -> str:
    outcome, root = failure.outcome, failure.outcome.resolution.root
    if outcome.action and outcome.effect is not Effect.FAILS:
        return f"{outcome.action} {outcome.effect.value}"
    if outcome.action:
        return f"{outcome.action} {'may' if outcome.doubt else 'will'} fail"
    verb = "link" if outcome.stage == "link" else "start" if root.is_program else "load"
    prefix = "once installed, " if outcome.stage == "install" else ""
    return f"{prefix}{root.title} {'may' if outcome.doubt else 'will'} not {verb}"


def search_problem(
    machine: Machine,
    code: str,
    failures: Sequence[FailedSearch],
    message: str,
    evidence: Iterable[Evidence],
    *,
    symptom: str | None = None,
    alternatives: Iterable[str] = (),
    remedies: Iterable[Remedy] = (),
    at_most: Severity = "error",
) -> Problem:
    outcome, search = leading(failures)
    root = outcome.resolution.root
    roots = [root, *(x.outcome.resolution.root for x in failures if x.outcome.stage == outcome.stage)]
    targets = list(dict.fromkeys(name for each in roots for name in (each.title, *each.alike)))
    # The interpreter searches for what Python code opens by name, so show the package in its place.
    chain = [(outcome.package or x.title) if x.is_program else x.title for x in search.chain]
    if machine.is_image and not outcome.package:  # the user has not named an image's files
        chain[0] = search.chain[0].path
    rows = [Evidence("needed by", " -> ".join(chain)), *evidence]
    if len(targets) > 1 and outcome.effect is Effect.FAILS:
        rows.append(Evidence("also affects", listed(targets[1:])))
    if at_most == "error" and outcome.stage == "load" and is_ggml_backend(root.path):
        effect = "ggml skips a backend that fails to load and silently runs on the CPU"
        rows.append(Evidence("effect", effect))
    if outcome.doubt:
        rows.append(Evidence("but", outcome.doubt))
    packages = (x.outcome.package for x in failures if x.outcome.package and not x.outcome.optional)
    finding = Finding(
        code=code,
        severity=at_most,
        stage=outcome.stage,
        message=message,
        evidence=tuple(rows),
        searcher=searcher(outcome),
        search=search_rows(machine, search),
        symptom=symptom,
        alternatives=(*filter(None, [outcome.advice]), *alternatives),
        libraries=tuple(dict.fromkeys(failure.search.name for failure in failures)),
        targets=tuple(targets),
        packages=tuple(dict.fromkeys(packages)),
    )
    return Problem(
        finding,
        tuple(remedies),
        extent(failures),
        is_doubtful=bool(outcome.doubt),
        is_optional=outcome.optional,
    )


def ends_in_shipped_file(simulation: Simulation, failures: Iterable[FailedSearch]) -> bool:
    """Return whether a search ends at a shipped file, so that it would fail on any other machine too."""
    searches = (each.search for each in failures if each.search.found or each.search.obstacle)
    own = (each for each in searches if each.rule.kind is not RuleKind.ASSUMED)
    return any(os.path.dirname(each.steps[-1].path or "/") in simulation.shipped for each in own)


class Explanation(NamedTuple):
    """What the advice for one loader adds to a finding about a missing library."""

    evidence: list[Evidence]
    symptom: str | None
    alternatives: Iterable[str]
    remedies: Iterable[Remedy]
