"""Turns a cause's steps into the lines to paste on the machine that wrote the log."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from ..edits import ChangePackage, Edit, PathEdit
from ..errors import CannotCheck
from ..fixes.elsewhere import lines_for
from ..fixes.for_shell import CMAKE, PLAIN_NVCC, SETUPTOOLS
from ..fixes.plan import Command
from .conditions import filled
from .remedies import machine_of
from .signature import Cause, Facts


def planned(cause: Cause, facts: Facts) -> list[Edit | Command]:
    """Return the edits and commands of the steps that suit the log's machine and have their facts."""
    steps = (
        each for step in cause.steps for each in (step(facts) if callable(step) else _filled(step, facts))
    )
    return [
        each
        for each in steps
        if not ("other_language" in facts and isinstance(each, ChangePackage))
        and not ("windows" in facts and isinstance(each, PathEdit))
    ]


def _filled(edit: Edit, facts: Facts) -> list[Edit]:
    templates = {x.name: text for x in fields(edit) if isinstance(text := getattr(edit, x.name), str)}
    values: dict[str, Any] = {name: filled(text, facts) for name, text in templates.items() if text}
    return [replace(edit, **values)] if all(values.values()) else []


def lines_to_paste(steps: Sequence[Edit | Command], facts: Facts) -> list[str]:
    """Return the steps in the syntax of the log's platform, for its installer and its build system."""
    dialects = [CMAKE] if "cmake" in facts else []
    if "torch_build" in facts or ("python" in facts and not dialects):
        dialects.append(SETUPTOOLS)
    pip = ("uv", "pip") if "uv" in facts else ("python", "-m", "pip")
    with suppress(CannotCheck):
        lines = lines_for(machine_of(facts), steps, dialects or [PLAIN_NVCC], pip, at_cmd="cmd" in facts)
        if all(map(str.isprintable, lines)):
            return lines
    return []
