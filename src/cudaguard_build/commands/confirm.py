"""`probe --confirm`: the one mode that runs the user's code, to see whether a prediction holds."""

from collections.abc import Iterator
from dataclasses import replace

from ..checks import triton_helper
from ..errors import CannotCheck
from ..host import Host, temporary_folder
from ..report import Confirmation, Report
from ..simulate.hooks.triton import START
from ..simulate.result import Survey

_TIME_LIMIT = 300
_IGNORE_WORKING_FOLDER = "import sys; sys.path[:] = filter(None, sys.path)"


def confirm(report: Report, survey: Survey) -> Report:
    """An import that really fails also fails the report, whatever was predicted."""
    confirmations = tuple(_confirmations(report, survey))
    is_surprise = any(each.predicted_to_work and not each.works for each in confirmations)
    return replace(report, confirmations=confirmations, failed=report.failed or is_surprise)


def _confirmations(report: Report, survey: Survey) -> Iterator[Confirmation]:
    assert survey.imports
    host, python = replace(survey.scene.host, time_limit=_TIME_LIMIT), survey.imports.python.python
    only_variables = report.fix.env if report.fix and not report.fix.commands else None
    for statement, predicted in _predictions(report, survey).items():
        # A helper that Triton builds for this trial must not stay in the user's cache.
        isolate = not (survey.triton and survey.triton.bad_helpers)
        works, output = _run(host, python, statement, isolate)
        after = None
        if only_variables and not works:
            after, _ = _run(host.changed(only_variables), python, statement, isolate)
        yield Confirmation(
            statement, predicted, works, after, works == predicted and after is not False, output
        )


def _predictions(report: Report, survey: Survey) -> dict[str, bool]:
    predictions: dict[str, bool] = {}
    for attempt in survey.attempts:
        if attempt.action and attempt.action.startswith("import ") and not attempt.optional:
            statement = f"import torch; {attempt.action}" if attempt.after_torch else attempt.action
            predictions[statement] = predictions.get(statement, True) and attempt.resolution.works
    if survey.triton and survey.driver and survey.driver.library:
        predictions[START] = not any(finding.code == triton_helper.CODE for finding in report.findings)
    return predictions


def _run(host: Host, python: str, statement: str, isolate: bool) -> tuple[bool, str]:
    with temporary_folder() as scratch:
        host = host.changed({"TRITON_CACHE_DIR": scratch}) if isolate else host
        try:
            done = host.run([python, "-B", "-c", f"{_IGNORE_WORKING_FOLDER}; {statement}"])
        except CannotCheck as reason:
            return False, str(reason)
    return done.status == 0, done.stderr.strip().rpartition("\n")[2][:500] if done.status else ""
