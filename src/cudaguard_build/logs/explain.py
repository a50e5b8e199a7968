"""Explains a failure from its log alone, without inspecting this machine."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence

from ..edits import ChangePackage
from ..own_command import with_own_command
from ..report import PASTE, Evidence, Finding
from ..torch_family.releases import newer_than_the_data
from .advice import lines_to_paste, planned
from .clue import Clue
from .conditions import filled, holds
from .deductions import USUAL_TOOLKIT, facts_of, library_names
from .facts import VERSIONS
from .signature import Cause, Facts, Signature
from .signatures import SIGNATURES

_MAX_CAUSES = 3  # in a whole report
_LINKS = {"link", "unlinked", "no-flag", "driver-link", "sysroot"}
_ON_A_MAC = Cause(
    "macOS has no CUDA", "use the program's CPU or Metal option, or a machine with an NVIDIA GPU"
)


def explain(clues: Sequence[Clue], *, is_from_here: bool = False) -> list[Finding]:
    """Return one finding for each failure. A log from elsewhere also gets a command to run there."""
    by_kind = {kind: own for kind in SIGNATURES if (own := [each for each in clues if each.kind == kind])}
    facts = {kind: facts_of(clues, own) for kind, own in by_kind.items()}
    kinds = _failures(facts, Clue("exception", detail="unrelated") in clues)[:_MAX_CAUSES]
    command = "" if is_from_here else next_command(clues)
    shares = [_MAX_CAUSES + 1 - len(kinds), 1, 1]
    return [
        _finding(SIGNATURES[kind], by_kind[kind], facts[kind], share, command)
        for kind, share in zip(kinds, shares, strict=False)
    ]


def _failures(facts: Mapping[str, Facts], ends_otherwise: bool) -> list[str]:
    """Return the signatures that no other explains: at most one effect, and the first for each code."""
    kinds = [
        kind
        for kind, own in facts.items()
        if holds(SIGNATURES[kind].when, own)
        and not (SIGNATURES[kind].is_fallback and (ends_otherwise or "gpu_ran" in own))
    ]
    hidden = {other for each in kinds for other in SIGNATURES[each].hides}
    left = [each for each in kinds if each not in hidden]
    by_code: dict[str, str] = {}
    for kind in [each for each in left if not SIGNATURES[each].is_effect] or left[:1]:
        by_code.setdefault(SIGNATURES[kind].code, kind)
    return list(by_code.values())


def candidates(signature: Signature, facts: Facts) -> list[Cause]:
    """Return the causes that no fact contradicts, the likeliest first."""
    if "mac" in facts:
        return [_ON_A_MAC]
    fitting = (each for each in signature.causes if holds(each.when, facts))
    return [each for each in fitting if filled(each.what, facts) and filled(each.remedy, facts)]


def _finding(signature: Signature, clues: Sequence[Clue], facts: Facts, share: int, command: str) -> Finding:
    users = sorted({os.path.basename(clue.path) for clue in clues if clue.path})
    evidence = [Evidence("needed by", ", ".join(users[:3]))] if users else []
    versions = [f"{label} {facts[name]}" for name, label in VERSIONS.items() if name in facts]
    evidence += [Evidence("versions", ", ".join(versions))] if versions else []
    for number, cause in enumerate(candidates(signature, facts)[:share], 1):
        evidence += [Evidence(f"cause {number}", filled(cause.what, facts)), *_advice(cause, facts)]
    evidence += [Evidence("to confirm", f"on the machine that failed, run: {command}")] if command else []
    message = f"the log shows that {filled(signature.proves, facts)}"
    libraries, packages = library_names(clues), tuple(filter(None, [facts.get("package")]))
    code, stage = signature.code, signature.stage
    return Finding(code, "error", stage, message, tuple(evidence), libraries=libraries, packages=packages)


def _advice(cause: Cause, facts: Facts) -> Iterator[Evidence]:
    steps = planned(cause, facts)
    lines, remedy = lines_to_paste(steps, facts), filled(cause.remedy, facts)
    if "root" not in facts and any(USUAL_TOOLKIT in each for each in lines):
        remedy += f" (this assumes that the toolkit is in {USUAL_TOOLKIT})"
    yield Evidence("  untested fix", remedy)
    yield from (Evidence(PASTE, each) for each in lines)
    installs_torch = any(isinstance(each, ChangePackage) and each.name == "torch" for each in steps)
    if installs_torch and (note := newer_than_the_data("torch", facts.get("torch_version", ""))):
        yield Evidence("  note", note)


def next_command(clues: Sequence[Clue]) -> str:
    """Return what to run on the machine that failed, to learn more."""
    return f"{with_own_command('cudaguard probe')} {_probe_arguments(clues)}"


def _probe_arguments(clues: Sequence[Clue]) -> str:
    kinds = {each.kind for each in clues}
    if "windows" in facts_of(clues) or any(
        SIGNATURES[x].code == "container-host" for x in kinds & {*SIGNATURES}
    ):
        return "--format markdown"
    if "torch-build" in kinds:
        return "--torch-extension --format markdown"
    if "triton" not in kinds and (kinds & _LINKS or ("cmake" in kinds and "python" not in kinds)):
        return "--build-dir build --format markdown"
    programs = (each.path for kind in ("load", "file") for each in clues if each.kind == kind and each.path)
    program = None if "site" in kinds else next(programs, None)
    fails_at_run_time = any(SIGNATURES[each].stage == "run" for each in kinds if each in SIGNATURES)
    confirm = ["--confirm"] if fails_at_run_time else []
    return shlex.join([*confirm, "--format", "markdown", *(["--", program] if program else [])])
