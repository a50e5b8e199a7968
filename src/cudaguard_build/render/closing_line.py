"""The line that ends a report with no error or warning: the outcome, and what it covers."""

import os
from collections.abc import Iterator, Sequence

from ..report import CoverageRow, Report

_MAX_SKIPPED = 3


def closing_line(report: Report) -> str:
    if report.statement:
        return report.statement
    groups = {"tried": report.tried, "checked": _checked(report), "skipped": _skipped(report)}
    parts = [f"{verb} {joined(words)}" for verb, words in groups.items() if words]
    return _headline(report) + (f" ({'; '.join(parts)})" if parts else "")


def joined(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def _headline(report: Report) -> str:
    subject = report.subject
    if report.outcome == "failed":
        return f"the check of {subject} failed"
    if report.outcome == "not checked":
        if any(row.judged for row in report.coverage):
            return f"{subject} was only partly checked"
        return f"nothing could be checked in {subject}"
    if failing := next((each for each in report.confirmations if not each.works), None):
        return f"no errors found in {subject}, but `{failing.statement}` fails here"
    if note := next((each for each in report.findings if each.predicts_failure), None):
        return f"no errors found in {subject}, but the note {note.code} predicts a later failure"
    return f"no problems found in {subject}"


def _checked(report: Report) -> list[str]:
    stages = [stage for stage in report.checked if stage not in ("run", *report.tried)]
    names = [name for row in report.coverage if row.judged and row.stage == "run" for name in row.names]
    return [*stages, *names]


def _skipped(report: Report) -> list[str]:
    rows = sorted((row for row in report.coverage if not row.judged), key=lambda row: not row.essential)
    words = list(dict.fromkeys(_phrases(rows)))
    return words if len(words) <= _MAX_SKIPPED else [*words[: _MAX_SKIPPED - 1], "more"]


def _phrases(rows: Sequence[CoverageRow]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for row in rows:
        if row.stage == "run" and row.kind not in ("package", "file"):
            yield from row.names
        else:
            names.setdefault("first use" if row.stage == "run" else row.stage, []).extend(row.names)
    for stage, group in names.items():
        more = f" and {len(set(group)) - 1} more" if len(set(group)) > 1 else ""
        yield f"{stage} of {os.path.basename(group[0].rstrip('/'))}{more}" if group else stage
