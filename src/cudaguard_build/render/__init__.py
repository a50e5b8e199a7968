"""Writes a report as text, JSON, GitHub annotations or Markdown. It depends only on the report."""

import json
from collections.abc import Callable

from ..report import Report
from .github import annotations
from .markdown import markdown
from .text import text


def as_json(report: Report) -> str:
    return json.dumps(report.to_dict(), indent=2)


FORMATS: dict[str, Callable[[Report], str]] = {
    "text": text,
    "json": as_json,
    "github": annotations,
    "markdown": markdown,
}
