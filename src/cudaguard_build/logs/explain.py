"""Explains a failure from its log alone, without inspecting this machine."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence

from ..own_command import with_own_command
from ..report import Evidence, Finding
from ..torch_family.releases import newer_than_the_data
from . import torch_installs
from .clue import Clue
from .facts import VERSIONS
from .fields import OWN_PHRASES, fields_of, library_names
from .signature import Signature
from .signatures import SIGNATURES

_FIELD = re.compile(r"\{(\w+)}")
_OPTIONAL = re.compile(r"\[\[(.*?)]]")
_MAX_CAUSES = 5
_LINKS = {"link", "unlinked", "no-flag", "driver-link", "sysroot"}


def explain(clues: Sequence[Clue], *, is_from_here: bool = False) -> list[Finding]:
    """Return one finding for each cause. A log from elsewhere also gets a command to run there."""
    facts = [clue for clue in clues if clue.kind not in SIGNATURES]
    by_kind = {kind: own for kind in SIGNATURES if (own := [each for each in clues if each.kind == kind])}
    command = "" if is_from_here else next_command(clues)
    return [_finding(SIGNATURES[kind], by_kind[kind], facts, command) for kind in _causes(by_kind, facts)]


def _causes(kinds: Collection[str], facts: Sequence[Clue]) -> list[str]:
    """Return the signatures that no other explains: at most one effect, and the first for each code."""
    if Clue("exception", detail="unrelated") in facts or Clue("gpu-ran") in facts:
        kinds = [each for each in kinds if not SIGNATURES[each].is_fallback]
    hidden = {other for each in kinds for other in SIGNATURES[each].hides}
    left = [each for each in kinds if each not in hidden]
    by_code: dict[str, str] = {}
    for kind in [each for each in left if not SIGNATURES[each].is_effect] or left[:1]:
        by_code.setdefault(SIGNATURES[kind].code, kind)
    return list(by_code.values())


def _finding(signature: Signature, clues: Sequence[Clue], facts: Sequence[Clue], command: str) -> Finding:
    fields = fields_of(clues, facts)
    holds = {each.kind for each in facts} | fields.keys()
    users = sorted({os.path.basename(clue.path) for clue in clues if clue.path})
    evidence = [Evidence("needed by", ", ".join(users[:3]))] if users else []
    versions = [f"{VERSIONS[each.kind]} {each.detail}" for each in facts if each.kind in VERSIONS]
    evidence += [Evidence("versions", ", ".join(versions))] if versions else []
    fitting = (each for each in signature.causes if all(_holds(x, holds) for x in each.when.split()))
    words = {name: x if name in OWN_PHRASES else shlex.quote(x) for name, x in fields.items()}
    filled = ((_filled(each.what, fields), _filled(with_own_command(each.remedy), words)) for each in fitting)
    for number, (cause, remedy) in enumerate([x for x in filled if all(x)][:_MAX_CAUSES], 1):
        evidence += [Evidence(f"cause {number}", cause), Evidence("  untested fix", remedy)]
    installs_torch = any(name in each.remedy for each in signature.causes for name in torch_installs.FIELDS)
    if installs_torch and (note := newer_than_the_data("torch", fields.get("torch_version", ""))):
        evidence.append(Evidence("note", note))
    evidence += [Evidence("to confirm", f"on the machine that failed, run: {command}")] if command else []
    message = f"the log shows that {_filled(signature.proves, fields)}"
    libraries, packages = library_names(clues), tuple(filter(None, [fields.get("package")]))
    code, stage = signature.code, signature.stage
    return Finding(code, "error", stage, message, tuple(evidence), libraries=libraries, packages=packages)


def _holds(condition: str, facts: Collection[str]) -> bool:
    return any((each[1:] not in facts) if each[0] == "-" else each in facts for each in condition.split("|"))


def _filled(sentence: str, fields: Mapping[str, str]) -> str:
    """Return a sentence with its values, or "" if one is missing."""

    def is_whole(part: str) -> bool:
        return all(name in fields for name in _FIELD.findall(part))

    sentence = _OPTIONAL.sub(lambda match: match[1] if is_whole(match[1]) else "", sentence)
    return _FIELD.sub(lambda match: fields[match[1]], sentence) if is_whole(sentence) else ""


def next_command(clues: Sequence[Clue]) -> str:
    """Return what to run on the machine that failed, to learn more."""
    return f"{with_own_command('cudaguard probe')} {_probe_arguments(clues)}"


def _probe_arguments(clues: Sequence[Clue]) -> str:
    kinds = {each.kind for each in clues}
    if "windows" in kinds:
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
