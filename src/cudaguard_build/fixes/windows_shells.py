"""Formats the steps of a fix for PowerShell and cmd."""

import os
import re
from collections.abc import Iterable, Iterator

from ..errors import CannotCheck
from .plan import COPY, RENAME, Assignment, DeveloperPrompt, FromCache

_PLAIN = re.compile(r"[A-Za-z_]\w*|--?[A-Za-z][A-Za-z-]*")  # PowerShell splits -Tcuda=12.4 at its dot
_QUOTES = re.compile("['\u2018-\u201b]")  # PowerShell takes the typographic ones as quotes too


def _around(old: str, new: str) -> tuple[str, str] | None:
    """Return what a new value has before and after the old one, if it only adds to it."""
    before, same, after = new.partition(old.strip()) if old.strip() else ("", "", "")
    is_added = before[-1:] in ("", os.pathsep) and after[:1] in ("", " ", os.pathsep)
    return (before, after) if same and is_added else None


class PowerShell:
    def quote(self, word: str) -> str:
        return word if _PLAIN.fullmatch(word) else self._literal(word)

    def _literal(self, text: str) -> str:
        return "'" + _QUOTES.sub(r"\g<0>\g<0>", text) + "'"

    def command(self, words: Iterable[str | FromCache]) -> str:
        words = list(words)
        quoted = [self.quote(each) if isinstance(each, str) else self._read_back(each) for each in words]
        if tuple(words[: len(COPY)]) == COPY:
            return f"Copy-Item -LiteralPath {quoted[-2]} -Destination {quoted[-1]}"
        if tuple(words[: len(RENAME)]) == RENAME:
            return f"Rename-Item -LiteralPath {quoted[-2]} -NewName {quoted[-1]}"
        return " ".join(quoted if quoted[0] == words[0] else ["&", *quoted])

    def assignment(self, assignment: Assignment) -> str:
        name, old, new = assignment
        if new is None:
            return f"$env:{name} = $null"
        if not (parts := _around(old, new)):
            return f"$env:{name} = {self._literal(new)}"
        before, after = (each and self._literal(each) for each in parts)
        return f"$env:{name} = " + " + ".join(filter(None, [before, f"$env:{name}", after]))

    def developer_prompt(self, prompt: DeveloperPrompt) -> Iterator[str]:
        """Yield what Visual Studio's own shortcut runs. A batch file would not change this shell."""
        module = os.path.join(prompt.instance, "Common7", "Tools", "Microsoft.VisualStudio.DevShell.dll")
        options = self._literal(f"-arch=x64 -host_arch=x64 -vcvars_ver={prompt.toolset}")
        yield f"Import-Module {self._literal(module)}"
        instance = self._literal(prompt.instance)
        yield f"Enter-VsDevShell -VsInstallPath {instance} -SkipAutomaticLocation -DevCmdArguments {options}"

    def _read_back(self, word: FromCache) -> str:
        pattern = self._literal(f"^{re.escape(word.entry)}:[A-Z]*=(.*)")
        file = self._literal(word.cache_file)
        value = f"(Select-String -LiteralPath {file} -CaseSensitive -Pattern {pattern})"
        value += ".Matches[0].Groups[1].Value" + (".Trim([char]39)" if word.is_quoted else "")
        value += "".join(f".Replace({self._literal(each)}, '')" for each in word.removed)
        return f"({self._literal(word.prefix)} + {value}{word.suffix and f' + {self._literal(word.suffix)}'})"


class Cmd:
    """cmd.exe. Each line works at the prompt and in a batch file, or it is refused."""

    def quote(self, word: str) -> str:
        if re.fullmatch(r"[\w./\\:+-]+", word, re.ASCII):
            return word
        return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", self._plain(word)) + '"'

    def _plain(self, text: str) -> str:
        if "%" in text or '"' in text:
            raise CannotCheck("cmd cannot quote this argument")
        return text

    def command(self, words: Iterable[str | FromCache]) -> str:
        program, *arguments = (each if isinstance(each, str) else "%" for each in words)
        if (program, *arguments[:1]) == COPY[:2]:
            program, *arguments = arguments[1:]
        # Without `call`, running a batch file would end the one that contains this line.
        start = ["call"] if program.lower().endswith((".bat", ".cmd")) else []
        return " ".join([*start, self.quote(program.replace("/", "\\")), *map(self.quote, arguments)])

    def assignment(self, assignment: Assignment) -> str:
        name, old, new = assignment
        parts = _around(old, new or "")
        value = f"%{name}%".join(map(self._plain, parts)) if parts else self._plain(new or "")
        return f'set "{name}={value}"'

    def developer_prompt(self, prompt: DeveloperPrompt) -> Iterator[str]:
        script = os.path.join(prompt.instance, "VC", "Auxiliary", "Build", "vcvars64.bat")
        yield f"{self.command([script])} -vcvars_ver={prompt.toolset}"
