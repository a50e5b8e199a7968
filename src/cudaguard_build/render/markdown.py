"""A report to paste into a bug tracker or a CI summary."""

import re
from collections.abc import Iterable

from ..report import Report
from .text import text

_HOME = re.compile(
    r"(?<![\w.-])(?:/var)?/home/[^/\s'\":]+|/Users/[^/\s'\":]+|(?<![\w./-])/root\b|\w:\\Users\\[^\\\s]+"
)
_PATH = re.compile(r"[~/][^\s'\":,;()]*")
# From here on, a path is named by the software and not after its user.
_SOFTWARE = re.compile(r"^/(usr|lib\w*|etc|proc|dev|sys)/|/((site|dist)-packages|targets|lib(64)?)/")
# Default accounts of container images and boards, whose names are also parts of CUDA's own paths.
_GENERIC_USER = re.compile(r"nvidia|cuda|root|user|app|build|conda|python|torch|triton|local|opt|lib|bin|tmp")


def markdown(report: Report) -> str:
    """Return a page to share, in which home directories are masked."""
    return _page(report, _HOME.sub("~", text(report)))


def for_notebook(report: Report) -> str:
    """Return a page with the real paths, so that its fix can be pasted."""
    return _page(report, text(report))


def _page(report: Report, body: str) -> str:
    """Return a heading, and the body in one code block whose fence nothing in it can close."""
    fence = "`" * (max(map(len, re.findall("`+", body)), default=0) + 3)
    severities = [each.severity for each in report.findings]
    counts = {name: severities.count(name) for name in ("error", "warning")}
    summary = ", ".join(f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items() if count)
    return f"### cudaguard: {report.outcome}{summary and f' ({summary})'}\n\n{fence}text\n{body}\n{fence}"


def masked(rendered: str, home: str, users: Iterable[str]) -> str:
    """Mask a home directory in an unusual place, and the user's name in directory names."""
    if home.strip("/"):
        pattern = rf"(?:(?<=-[LI])|(?<![\w./~-])){re.escape(home.rstrip('/'))}(?![\w.-])"
        rendered = re.sub(pattern, "~", rendered)
    names = [re.escape(user) for user in users if user and not _GENERIC_USER.fullmatch(user)]
    if not names:
        return rendered
    name = re.compile(rf"(?<=[/_-])(?:{'|'.join(names)})(?=/|$)")

    def in_path(match: re.Match[str]) -> str:
        software = _SOFTWARE.search(match[0])
        end = software.start() if software else len(match[0])
        return name.sub("USER", match[0][:end]) + match[0][end:]

    return _PATH.sub(in_path, rendered)
