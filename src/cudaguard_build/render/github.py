"""Workflow commands, which GitHub Actions shows as annotations."""

from ..report import Finding, Report
from .text import confirmed, fix_lines, image_lines, in_full, needs_closing_line, printable, verdict

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def problem_annotations(report: Report) -> list[str]:
    """Return an annotation for each error and warning, with the fix."""
    return [_annotation(each, report) for each in report.findings if each.severity != "note"]


def annotations(report: Report) -> str:
    commands = [_command("notice", "image", image_lines(report))] if report.image else []
    commands += (_annotation(each, report) for each in report.findings)
    commands += [_command("notice", f"skipped {each.code}", [each.reason]) for each in report.skipped]
    if needs_closing_line(report):
        lines = [verdict(report), *(confirmed(each) for each in report.confirmations if not each.held)]
        commands.append(_command("error" if report.outcome == "failed" else "notice", report.outcome, lines))
    return "\n".join(commands)


def _annotation(finding: Finding, report: Report) -> str:
    fix = report.fix if finding.severity != "note" else None
    _, *details = in_full(finding, bool(fix), report._command)
    lines = [finding.message, *details, *(fix_lines(fix) if fix else ())]
    return _command(_COMMANDS[finding.severity], finding.code, lines)


def _command(name: str, title: str, lines: list[str]) -> str:
    message = "%0A".join(printable(each).replace("%", "%25") for each in lines)
    return f"::{name} title=cudaguard {title}::{message}"
