"""A report to paste into a bug tracker or a CI summary."""

import re
from collections.abc import Iterable

from ..report import Report
from .text import text

_HOME = re.compile(
    r"(?<![\w.-])(?:/var)?/home/[^/\s'\":]+|/Users/[^/\s'\":]+|(?<![\w./-])/root\b|\w:\\Users\\[^\\\s]+"
)


def markdown(report: Report) -> str:
    """All that a machine or a log supplied is in one code block, whose fence nothing in it can close."""
    body = _HOME.sub("~", text(report))
    fence = "`" * (max(map(len, re.findall("`+", body)), default=0) + 3)
    counts = {
        severity: sum(each.severity == severity for each in report.findings)
        for severity in ("error", "warning")
    }
    summary = ", ".join(f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items() if count)
    return f"### cudaguard: {summary or 'no fault found'}\n\n{fence}text\n{body}\n{fence}"


def masked(rendered: str, home: str, users: Iterable[str]) -> str:
    """For a home folder in an unusual place, and a user's name in other paths."""
    if home.strip("/"):
        rendered = re.sub(re.escape(home.rstrip("/")) + r"(?![\w.-])", "~", rendered)
    for user in filter(None, users):
        rendered = re.sub(rf"(?<=[/_-]){re.escape(user)}(?![A-Za-z0-9])", "USER", rendered)
    return rendered
