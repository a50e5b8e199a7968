"""`probe --confirm`: the only mode that runs the user's code and loads the driver, to test a prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..checks import (
    driver_mismatch,
    driver_refuses,
    driver_shadowed,
    driver_unusable,
    find_problems,
    triton_helper,
)
from ..checks.helpers.evidence import listed
from ..formats.pe.file import PeFile
from ..machine.ask_driver import ask_driver
from ..machine.trace import Search, Unbound
from ..python_env.environment import Environment
from ..report import Confirmation, Report
from ..simulate.hooks.triton import START
from ..simulate.imports import Imports
from ..simulate.interpreter import Interpreter
from ..simulate.outcome import Effect
from ..simulate.refutation import Fate, failure_key, finding_key, withdraw
from ..simulate.result import Simulation
from ..simulator import Simulator
from .real_import import Question, RealRun, run_statement

# A driver that works may still be too old for a program, or for its PTX.
_REFUTED_BY_THE_DRIVER = (driver_mismatch.CODE, driver_shadowed.CODE, driver_unusable.CODE)


class Results(NamedTuple):
    imports: list[Confirmation]
    driver: list[Confirmation]


def try_for_real(simulation: Simulation, simulator: Simulator) -> Results:
    """Ask the driver and run the imports. What they disprove is withdrawn before the checks see it."""
    refuted: set[object] = set()
    driver = list(_ask_the_driver(simulation, refuted))
    imports = list(_run_imports(simulation, simulation.imports, refuted)) if simulation.imports else []
    simulator.refuted = frozenset(refuted)
    withdraw(simulation, simulator.refuted)
    return Results(imports, driver)


def with_results(report: Report, simulation: Simulation, results: Results) -> Report:
    """Add the results, and try each failed import after the fix. An unforeseen failure fails the report."""
    # `remember` only gives new shells the same variables.
    has_commands = report.fix and any(each[-3:-2] != ("remember",) for each in report.fix.commands)
    variables = report.fix.env if report.fix and not has_commands else None
    imports, python = [], simulation.input.python
    for each in results.imports:
        after = None
        if python and variables and not each.works:
            after = _run(simulation, python, each.statement, variables).works
        imports.append(replace(each, works_after_fix=after, held=each.held and after is not False))
    is_surprise = any(each.predicted_to_work and not each.works for each in imports)
    return replace(report, confirmations=(*imports, *results.driver), failed=report.failed or is_surprise)


def _keys_of_findings(simulation: Simulation, codes: Sequence[str]) -> set[object]:
    return {finding_key(each.finding) for each in find_problems(simulation, codes)}


def _ask_the_driver(simulation: Simulation, refuted: set[object]) -> Iterator[Confirmation]:
    """Yield the result of calling the libcuda that the loader would pick. A check decides its severity."""
    driver = simulation.driver
    if not (driver and driver.search.found):
        return
    answer = simulation.driver_answer = ask_driver(simulation.machine, driver.search.found.path)
    doubts = _keys_of_findings(simulation, _REFUTED_BY_THE_DRIVER)
    predicted, works = not (driver.flaw or driver.has_no_module or doubts), answer.works
    if works or answer.is_busy:  # either way cuInit has found a GPU
        refuted |= doubts
    output = f"on {listed(answer.devices)}" if works else driver_refuses.in_words(answer)
    if works and answer.error:
        output = f"on {answer.usable} of {len(answer.devices)} GPUs"
    statement = "cuInit, and a context on each GPU"
    yield Confirmation(statement, predicted, works, None, works == predicted, output)


def _run_imports(simulation: Simulation, imports: Imports, refuted: set[object]) -> Iterator[Confirmation]:
    by_statement: dict[str, list[Interpreter]] = {}
    for run in imports.runs:
        if run.statement and not any(each.optional for each in run.outcomes):
            by_statement.setdefault(run.statement, []).append(run)
    for statement, runs in by_statement.items():
        predicted = all(x.is_acceptable and all(y.resolution.works for y in x.outcomes) for x in runs)
        questions = dict.fromkeys(x for run in runs for each in _failures(run) for x in _questions(each))
        real = _run(simulation, imports.python, statement, questions=list(questions))
        for run in runs if real.works else ():
            refuted.update(failure_key(run, each, _fate(each, real)) for each in _failures(run))
            refuted.update(
                failure_key(run, x) for x in run.problems if x.effect is Effect.FAILS and x.finding.packages
            )
        yield Confirmation(statement, predicted, real.works, None, real.works == predicted, real.output)
    if simulation.triton and simulation.driver and simulation.driver.library:
        doubts = _keys_of_findings(simulation, [triton_helper.CODE])
        real = _run(simulation, imports.python, START)
        refuted.update(doubts if real.works else ())
        yield Confirmation(START, not doubts, real.works, None, real.works != bool(doubts), real.output)


def _failures(run: Interpreter) -> Iterator[Search | Unbound]:
    for outcome in run.outcomes:
        yield from outcome.resolution.failed
        yield from outcome.resolution.unbound


def _questions(failure: Search | Unbound) -> list[Question]:
    if isinstance(failure, Search):
        return [(failure.name, None)]
    return [(failure.requester.path, None), (failure.requester.path, failure.symbol)]


def _fate(failure: Search | Unbound, real: RealRun) -> Fate:
    """Return what became of a failure. A statement that works may have caught it, or left it for later."""
    is_loaded, *binds = (each in real.confirmed for each in _questions(failure))
    if not is_loaded:
        return "not reached"
    # Windows binds every import at load.
    return "absent" if all(binds) or isinstance(failure.requester, PeFile) else "lazy"


def _run(
    simulation: Simulation,
    python: Environment,
    statement: str,
    variables: Mapping[str, str | None] | None = None,
    questions: Sequence[Question] = (),
) -> RealRun:
    machine = simulation.machine.changed(variables or {})
    # A helper that Triton builds for this trial must not stay in the user's cache.
    isolate = not (simulation.triton and simulation.triton.bad_helpers)
    return run_statement(machine, python.python, statement, isolate=isolate, questions=questions)
