"""Spells a fix for a POSIX shell. No other module writes the lines to paste."""

import re
import shlex

from ..report import Fix
from .plan import Assignment, FixPlan, FromCache


def spell(plan: FixPlan) -> Fix | None:
    """Return None where a path has a control code: what is shown would not be what has to be pasted."""
    lines = [
        *map(shlex.join, plan.preparations),
        *map(assignment_line, filter(None, [*plan.assignments, plan.cmake_args])),
        *map(shlex.join, plan.commands),
        *([" ".join(map(_word, plan.reconfigure))] if plan.reconfigure else []),
    ]
    if not all(line.isprintable() for line in lines):
        return None
    env = {each.variable: each.new for each in plan.assignments}
    commands = (*plan.preparations, *plan.commands)
    return Fix(plan.summary, plan.verified, "\n".join(lines), env, plan.defines, commands)


def assignment_line(assignment: Assignment) -> str:
    name, old, new = assignment
    return f"unset {name}" if new is None else f"export {name}={_assigned(name, old, new)}"


def _assigned(name: str, old: str, new: str) -> str:
    """Return the new value, with a reference in place of the old one where it only adds to that."""
    if old.strip() and new.startswith(f"{old.strip()} "):
        before, after = "", new.removeprefix(old.strip())
    elif old and new.endswith(f":{old}"):
        before, after = new.removesuffix(old), ""
    else:
        return shlex.quote(new)
    if not re.search(r'["$`!\\]', before + after):
        return f'"{before}${name}{after}"'
    return "".join([before and shlex.quote(before), f'"${name}"', after and shlex.quote(after)])


def _word(word: str | FromCache) -> str:
    if isinstance(word, str):
        return shlex.quote(word)
    program = f"s/^{word.entry.replace('.', '[.]').replace('/', '[/]')}:[A-Z]*=//p"
    return (
        word.prefix and shlex.quote(word.prefix)
    ) + f'"$(sed -n {shlex.join([program, word.cache_file])})"'
