"""The searches that one cause spoils, and the finding that tells of them."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...inputs.model import interest
from ...report import STAGES, Evidence, Finding, Severity
from ...resolve.trace import Search
from ...simulate.outcome import Attempt
from .evidence import listed, search_rows


class Hit(NamedTuple):
    attempt: Attempt
    search: Search


def leading(hits: Iterable[Hit]) -> Hit:
    """The one to headline: certain, early, and of the program that the user most likely wants."""

    def rank(hit: Hit) -> tuple[object, ...]:
        attempt, title = hit.attempt, hit.attempt.resolution.root.title
        likely = (*interest(title), len(hit.search.chain))
        return (
            attempt.optional,
            bool(attempt.doubt),
            STAGES.index(attempt.stage),
            *likely,
        )

    return min(hits, key=rank)


def extent(hits: Iterable[Hit]) -> int:
    return len({(hit.attempt.stage, hit.search.name, hit.search.requester.title) for hit in hits})


def names_at_stage(hits: Sequence[Hit]) -> list[str]:
    lead = leading(hits)
    alike = [hit for hit in hits if hit.attempt.stage == lead.attempt.stage]
    return list(dict.fromkeys(hit.search.name for hit in alike))


def searcher(attempt: Attempt) -> str:
    return attempt.linker.title if attempt.stage == "link" and attempt.linker else "the loader"


def consequence(hit: Hit) -> str:
    attempt, root = hit.attempt, hit.attempt.resolution.root
    if attempt.action:
        return f"{attempt.action} {'may' if attempt.doubt else 'will'} fail"
    verb = "link" if attempt.stage == "link" else "start" if root.is_program else "load"
    prefix = "once installed, " if attempt.stage == "install" else ""
    return f"{prefix}{root.title} {'may' if attempt.doubt else 'will'} not {verb}"


def finding(
    code: str,
    hits: Sequence[Hit],
    message: str,
    evidence: Iterable[Evidence],
    *,
    symptom: str | None = None,
    alternatives: Iterable[str] = (),
    at_most: Severity = "error",
) -> Finding:
    attempt, search = leading(hits)
    root = attempt.resolution.root
    roots = [root, *(hit.attempt.resolution.root for hit in hits if hit.attempt.stage == attempt.stage)]
    targets = list(dict.fromkeys(name for each in roots for name in (each.title, *each.alike)))
    rows = [Evidence("needed by", " -> ".join(binary.title for binary in search.chain)), *evidence]
    if len(targets) > 1:
        rows.append(Evidence("also hits", listed(targets[1:])))
    if at_most == "error" and attempt.stage == "load" and os.path.basename(root.path).startswith("libggml-"):
        rows.append(
            Evidence("effect", "ggml drops a backend that fails to load, and silently runs on the CPU")
        )
    if attempt.doubt:
        rows.append(Evidence("but", attempt.doubt))
    return Finding(
        code=code,
        severity=_severity(attempt, at_most),
        stage=attempt.stage,
        message=message,
        evidence=tuple(rows),
        searcher=searcher(attempt),
        search=search_rows(search),
        symptom=symptom,
        alternatives=tuple(alternatives),
        libraries=tuple(dict.fromkeys(hit.search.name for hit in hits)),
        targets=tuple(targets),
    )


def _severity(attempt: Attempt, at_most: Severity) -> Severity:
    if attempt.optional or at_most == "note":
        return "note"
    return "warning" if attempt.doubt else at_most
