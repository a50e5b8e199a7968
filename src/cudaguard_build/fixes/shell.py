"""Formats a fix for a shell. Only this module and windows_shells.py write the lines to paste."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping

from ..errors import CannotCheck
from ..native import IS_WINDOWS
from ..report import Fix
from .plan import Assignment, FixPlan, FromCache, reference
from .windows_shells import Cmd, PowerShell

_PLAIN_IN_DOUBLE_QUOTES = re.compile(r'[^"$`!\\]*')


class _Sh:
    """Any POSIX shell."""

    SET, UNSET, REFERENCE, OUTPUT_OF = "export {}={}", "unset {}", "${}", '"$({})"'

    def quote(self, word: str) -> str:
        if "\0" not in word:
            return shlex.quote(word)
        parts = word.split("\0")  # text and the names of variables, in turn
        texts = (x if _PLAIN_IN_DOUBLE_QUOTES.fullmatch(x) else f'"{shlex.quote(x)}"' for x in parts[::2])
        return '"' + "".join(map("{}{}".format, texts, [*(f"${{{x}}}" for x in parts[1::2]), ""])) + '"'

    def command(self, words: Iterable[str | FromCache]) -> str:
        return " ".join(self.quote(x) if isinstance(x, str) else self._read_back(x) for x in words)

    def assignment(self, assignment: Assignment) -> str:
        name, _, new = assignment
        return self.UNSET.format(name) if new is None else self.SET.format(name, self._value(assignment, new))

    def _value(self, assignment: Assignment, new: str) -> str:
        """Return the new value, which refers to the variable if it only adds to the old value."""
        name, old, _ = assignment
        if words := assignment.appended:
            before, after = "", f" {words}"
        elif old and new.endswith(f":{old}"):
            before, after = new.removesuffix(old), ""
            if old == reference(name):  # it may be unset, and an empty entry means the working directory
                return self.quote(before[:-1] + reference(f"{name}:+:${name}"))
        else:
            return self.quote(new)
        value = self.REFERENCE.format(name)
        if _PLAIN_IN_DOUBLE_QUOTES.fullmatch(before + after) and "\0" not in after:
            return f'"{before}{value}{after}"'
        return "".join([before and self.quote(before), f'"{value}"', after and self.quote(after)])

    def _read_back(self, word: FromCache) -> str:
        start = f"^{_sed_pattern(word.entry)}:[A-Z]*="
        edits = [r"s/^\x27\(.*\)\x27/\1/"] if word.is_quoted else []
        edits += (f"s/{_sed_pattern(each)}//" for each in word.removed)
        program = f"/{start}/{{s///;{';'.join(edits)};p;}}" if edits else f"s/{start}//p"
        output = self.OUTPUT_OF.format(self.command(["sed", "-n", program, word.cache_file]))
        return (word.prefix and self.quote(word.prefix)) + output + (word.suffix and self.quote(word.suffix))


def _sed_pattern(text: str) -> str:
    """Return a pattern that matches the text, with no character that a shell's quotes treat specially."""
    return re.sub(r"[./*\[]|([\\^$\"'`!])", lambda match: "." if match[1] else f"[{match[0]}]", text)


class _Fish(_Sh):
    SET, UNSET, OUTPUT_OF = "set -gx {} {}", "set -e {}", "({})"

    def quote(self, word: str) -> str:
        return word if shlex.quote(word) == word else "'" + re.sub(r"['\\]", r"\\\g<0>", word) + "'"


class _Csh(_Sh):
    SET, UNSET, REFERENCE, OUTPUT_OF = "setenv {} {}", "unsetenv {}", "${{{}}}", '"`{}`"'

    def quote(self, word: str) -> str:
        return shlex.quote(word).replace("!", "\\!")  # history is expanded even in single quotes


_SHELLS: dict[str, _Sh | PowerShell | Cmd] = {
    "sh": _Sh(),
    "fish": _Fish(),
    "csh": _Csh(),
    "powershell": PowerShell(),
    "cmd": Cmd(),
}


def format_fix(plan: FixPlan, chosen: str | None, env: Mapping[str, str]) -> Fix | None:
    """Return the fix for the `chosen` shell. With none, that is the user's own, and sh for scripts on Linux.

    Returns None if a path has a control character, since the text shown would differ from the text to paste.
    """
    if plan.dockerfile:
        return _for_image(plan)
    summary = plan.summary
    if IS_WINDOWS and chosen not in ("powershell", "cmd"):
        chosen = "cmd" if "PROMPT" in env else "powershell"  # cmd sets that variable for what it starts
        summary += f" [{'cmd' if chosen == 'cmd' else 'PowerShell'} syntax; see the `shell` setting]"
    try:
        lines = _lines(plan, _SHELLS[chosen or "sh"])
    except CannotCheck:
        lines, chosen = _lines(plan, PowerShell()), "powershell"
        summary = f"{plan.summary} [PowerShell syntax, because cmd cannot quote these commands]"
    if not all(line.isprintable() for line in lines):
        return None
    append_env = {each.variable: words for each in plan.assignments if (words := each.appended)}
    changes = plan.flag_changes
    withheld = frozenset([*append_env, *changes])
    # A new build directory takes these from the environment, and a -D would drop the user's flags.
    for source in {each.source for each in changes.values() if each.source}:
        append_env[source] = " ".join(dict.fromkeys(x.added for x in changes.values() if x.source == source))
    return Fix(
        summary,
        plan.verified,
        "\n".join(lines),
        {each.variable: each.new for each in plan.assignments},
        plan.defines,
        (*plan.preparations, *plan.commands),
        append_env=append_env,
        append_defines={name: each.added for name, each in changes.items() if not each.source},
        remove_defines={name: "".join(x.removed).strip(" ;") for name, x in changes.items() if x.removed},
        unfixed=plan.unfixed,
        _withheld=withheld,
        _shown="\n".join(_lines(plan, _SHELLS[chosen or _login_shell(env)])),
    )


def _for_image(plan: FixPlan) -> Fix | None:
    env, lines = {each.variable: each.new for each in plan.assignments}, "\n".join(plan.dockerfile)
    fix = Fix(plan.summary, plan.verified, "", env, unfixed=plan.unfixed, dockerfile=lines)
    return fix if all(line.isprintable() for line in plan.dockerfile) else None


def format_lines(plan: FixPlan, shell: str) -> list[str]:
    """Return a plan's lines for a shell. Only sh expands a `reference`. Raises CannotCheck."""
    return _lines(plan, _SHELLS[shell])


def _lines(plan: FixPlan, shell: _Sh | PowerShell | Cmd) -> list[str]:
    prompt = plan.developer_prompt
    return [
        *(shell.developer_prompt(prompt) if prompt and not isinstance(shell, _Sh) else ()),
        *map(shell.command, plan.preparations),
        *map(shell.assignment, [*plan.assignments, *plan.define_variables]),
        *map(shell.command, filter(None, [*plan.commands, plan.reconfigure])),
    ]


def _login_shell(env: Mapping[str, str]) -> str:
    name = os.path.basename(env.get("SHELL", ""))
    families = {"fish": "fish", "csh": "csh", "pwsh": "powershell"}
    return next((family for ending, family in families.items() if name.endswith(ending)), "sh")
