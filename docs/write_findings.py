"""Writes findings.md from the checks themselves."""

from pathlib import Path

from cudaguard_build.checks import CHECKS

PAGE = Path(__file__).with_name("findings.md")


def page() -> str:
    sections = (f"## {code}\n\n{check.EXPLANATION}" for code, check in CHECKS.items())
    head = "# Findings\n\n`cudaguard explain CODE` prints the same text. `write_findings.py` writes this.\n"
    return "\n".join([head, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())
