"""Reads the scripts of an entry point for signs that they change what is loaded. Nothing is run."""

import os
import re
from collections.abc import Sequence

from .. import limits
from ..machine.machine import Machine

_MAX_SCRIPTS, _MAX_WORDS = 200, 2000  # beyond these, what the scripts do is in doubt
_SHELL = re.compile(r"(a|ba|da|k|z)?sh")
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_VARIABLES = "(?:LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH)"
_SETS_A_PATH = re.compile(
    rf"""\b{_VARIABLES}[+:]?=|["']{_VARIABLES}["']|(?:unset|-u)[ ]+{_VARIABLES}
      |(?:conda|mamba)[ ]activate|bin/activate""",
    re.VERBOSE,
)
_CHANGES_FILES = re.compile(
    r"""\bldconfig\b(?![ ]+-[a-z]*p)|\beval[ ]|\b(?:conda|(?:micro)?mamba|pixi|uv|poetry)[ ](?:run|sync)\b
      |\b(?:pip3?|apt|apt-get|dnf|yum|conda)[ ](?:-\S+[ ]){0,9}install\b
      |\b(?:ln|cp|mv|rm|tar)[ ].{0,500}(?:\.so\b|/lib|compat|stubs)""",
    re.VERBOSE,
)
_SOURCED = re.compile(
    r"""(?:^|[;&|)]|\bthen|\bdo)[ \t]{0,99}(?:source|\.)[ \t]+["']?([^\s"';]+)""", re.MULTILINE
)
_WORD = re.compile(r"[\w./+-]+")
_SYSTEM_PROGRAMS = re.compile(r"(/usr)?/s?bin/")
_STARTUP_FILES = ("/etc/profile", "/etc/bash.bashrc", "~/.bashrc", "~/.profile", "~/.bash_profile")


def is_shell(program: str) -> bool:
    return bool(_SHELL.fullmatch(os.path.basename(program)))


class Scripts:
    """Collects what the scripts that are read, and those that they name, may do."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._seen: set[str] = set()
        self.programs: list[str] = []
        self.doubt: str | None = None
        self.changes_directory = False

    def read_arguments(self, command: Sequence[str]) -> None:
        self._read_commands("the entry point", " ".join(command), self._machine.cwd)

    def read_startup_files(self, arguments: Sequence[str]) -> None:
        """Read what a shell reads first. Distributions' own files source many others, which are left out."""
        machine = self._machine
        paths = [machine.env.get("BASH_ENV", "")]
        if not arguments or re.fullmatch(r"-\w*[li]\w*|--login", arguments[0]):
            paths += (each.replace("~", machine.env["HOME"]) for each in _STARTUP_FILES)
            paths += machine.fs.glob("/etc/profile.d", "*.sh")
        for path in filter(None, paths):
            self._doubt_if(_SETS_A_PATH.search(self._text(path)), path)

    def read(self, path: str) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        first_line = self._machine.fs.read_text(path, limits.NAME_BYTES).partition("\n")[0]
        text = self._text(path)
        if len(self._seen) > _MAX_SCRIPTS or "\0" in text:  # only zeros stand for a file that was not kept
            self._doubt_if(True, path)
        elif path.endswith(".py") or (
            first_line.startswith("#!") and not any(map(is_shell, first_line.split()))
        ):
            self._doubt_if(_SETS_A_PATH.search(text), path)
            self.programs += filter(None, map(self._machine.which, _WORD.findall(first_line)[-1:]))
        else:
            self._read_commands(path, text, os.path.dirname(self._machine.fs.resolve(path)))

    def _text(self, path: str) -> str:
        return _COMMENT.sub("", self._machine.fs.read_text(path, limits.TEXT_BYTES))

    def _doubt_if(self, evidence: object, script: str) -> None:
        if evidence and not self.doubt:
            self.doubt = f"{script} may change the search path or the files before that"

    def _read_commands(self, name: str, text: str, directory: str) -> None:
        fs = self._machine.fs
        self._doubt_if(_SETS_A_PATH.search(text) or _CHANGES_FILES.search(text), name)
        self.changes_directory |= bool(re.search(r"\b(cd|pushd) ", text))
        has_parts = False
        words = list(dict.fromkeys(_WORD.findall(text)))
        self._doubt_if(len(words) > _MAX_WORDS, name)
        for word in words[:_MAX_WORDS]:
            path = self._find(word, directory)
            # NVIDIA's entry script, like many others, runs or sources the files in a directory.
            if path and path.endswith(".d"):
                for part in fs.glob(path, "*.sh"):
                    has_parts = True
                    self.read(part)
            elif path and fs.read_bytes(path, 4) == self._machine.platform.magic:
                self.programs.append(path)
            elif path and self._is_own_script(path):
                self.read(path)
        for word in _SOURCED.findall(text)[:_MAX_WORDS]:
            if path := self._find(word, directory):
                self.read(path)
            self._doubt_if(not (path or (has_parts and "$" in word)), name)

    def _is_own_script(self, path: str) -> bool:
        """Return whether a file is a script, other than one of the distribution's such as ldd."""
        has_shebang = self._machine.fs.read_bytes(path, 2) == b"#!"
        return path.endswith((".sh", ".py")) or (has_shebang and not _SYSTEM_PROGRAMS.match(path))

    def _find(self, word: str, directory: str) -> str | None:
        """Return the file that a word may name. In `$HERE/run`, the word is `HERE/run`."""
        machine, word = self._machine, word.rstrip("/")
        if "/" not in word and (program := machine.which(word)):
            return program
        paths = (machine.absolute(word), f"{directory}/{word}", f"{directory}/{word.partition('/')[2]}")
        is_there = machine.fs.is_dir if word.endswith(".d") else machine.fs.is_file
        return next((os.path.normpath(each) for each in paths if is_there(each)), None)
