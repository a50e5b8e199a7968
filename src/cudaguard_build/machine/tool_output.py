"""Reads what a compiler or linker prints when it fails."""

import re

_ERROR = re.compile(
    r"\b([Ee]rror|fatal|cannot|unknown|unrecognized|undefined)\b|recompile with|attempted static"
)
_SUMMARY = re.compile(r"collect2|linker command failed|errors? detected|\bwarning\b")


def error_line(output: str) -> str:
    """Return the line that states the first error."""
    lines = [line.strip() for line in output.splitlines()]
    specific = [line for line in lines if not _SUMMARY.search(line)]
    return next(filter(_ERROR.search, specific), None) or next(iter(specific or lines), "")
