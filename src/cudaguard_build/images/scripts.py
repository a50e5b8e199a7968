"""Reads the scripts of an entry point for signs that they change what is loaded. Nothing is run."""

import os
import re
from collections.abc import Sequence

from .. import limits
from ..machine.machine import Machine
from .container import Launch

_MAX_SCRIPTS, _MAX_WORDS = 200, 2000  # beyond these, what the scripts do is in doubt
_SHELL = re.compile(r"(a|ba|da|k|z)?sh")
_COMMENT_OR_ECHO = re.compile(r"^[ \t]*(#.*|(echo|printf) (?!.*\$\()[^\n>|;&`]*$)", re.MULTILINE)
_VARIABLES = "(?:LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH)"
_SETS_A_PATH = re.compile(
    rf"""\b{_VARIABLES}[+:]?=|["']{_VARIABLES}["']|(?:unset|-u)[ ]+{_VARIABLES}
      |(?:conda|mamba)[ ]activate|ld\.so\.conf|ldconfig[ ][^\n;|&>]*/|bin/activate
      |\b(?:export|env)[ ]+"?(?:\$|`)""",
    re.VERBOSE,
)
_CHANGES_FILES = re.compile(
    r"""\beval[ ]|\b(?:conda|(?:micro)?mamba|pixi|uv|poetry)[ ](?:run|sync)\b
      |\b(?:pip3?|apt|apt-get|dnf|yum|conda)[ ](?:-\S+[ ]){0,9}install\b
      |\b(?:ln|cp|mv|rm|tar)[ ].{0,500}(?:\.so\b|/lib|compat|stubs)""",
    re.VERBOSE,
)
_LIBRARY_PATH = re.compile(r"\bLD_LIBRARY_PATH=([^\s;]*)")
_OLD_VALUE = re.compile(r"\$LD_LIBRARY_PATH\b|\$\{LD_LIBRARY_PATH(?::?-)?\}")
_IF_SET = re.compile(r"\$\{LD_LIBRARY_PATH:\+([^{}]*)\}")
_RUNS_ITS_ARGUMENTS = re.compile(r'^[ \t]*exec "\$(@|\{@\})"[ \t]*$', re.MULTILINE)
# After one of these, the arguments may be others, or name a program that was not there before.
_PREPARES_A_COMMAND = re.compile(
    r"""\bPATH=|\bset[ ]--|(?:case|\[|test)[ ]+(?:-\w[ ])?["x]*\$\{?[1@*]
      |\b(?:shift|git|wget|curl|c?make|tar|unzip|chmod|cp|mv|ln|install)[ \n]""",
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


def library_path_after(launch: Launch, value: str) -> str | None:
    """Return LD_LIBRARY_PATH after all of the scripts' assignments, if there are any and they are plain."""
    for text in launch.library_paths:
        text = _IF_SET.sub(r"\1" if value else "", _OLD_VALUE.sub("\0", text))
        if not re.fullmatch(r"[\w./:+\0-]*", text) or text.count("\0") > 1:
            return None
        value = text.replace("\0", value)
    return value if launch.library_paths else None


class Scripts:
    """Records in a Launch what the scripts that are read, and those that they name, may do."""

    def __init__(self, machine: Machine, launch: Launch) -> None:
        self._machine, self._launch = machine, launch
        self._seen: set[str] = set()
        self._prepares_a_command = False

    def only_runs_its_arguments(self, path: str) -> bool:
        """Return whether a script that has been read ends by executing its arguments, as they are."""
        launch = self._launch
        may_differ = (
            self._prepares_a_command or launch.path_doubt or launch.file_doubt or launch.changes_directory
        )
        return not may_differ and bool(_RUNS_ITS_ARGUMENTS.search(self._text(path)))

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
            self._look_for_a_path(self._text(path), path)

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
            self._look_for_a_path(text, path)
            self._launch.named += filter(None, map(self._machine.which, _WORD.findall(first_line)[-1:]))
        else:
            self._read_commands(path, text, os.path.dirname(self._machine.fs.resolve(path)))

    def _text(self, path: str) -> str:
        return _COMMENT_OR_ECHO.sub("", self._machine.fs.read_text(path, limits.TEXT_BYTES))

    def _look_for_a_path(self, text: str, script: str) -> None:
        if not self._launch.path_doubt and _SETS_A_PATH.search(text):
            self._launch.path_doubt = f"{script} may change the search path"

    def _doubt_if(self, evidence: object, script: str) -> None:
        if evidence and not self._launch.file_doubt:
            self._launch.file_doubt = f"{script} may change the files or the search path"

    def _read_commands(self, name: str, text: str, directory: str) -> None:
        fs = self._machine.fs
        self._look_for_a_path(text, name)
        self._doubt_if(_CHANGES_FILES.search(text), name)
        self._prepares_a_command |= bool(_PREPARES_A_COMMAND.search(text))
        self._launch.changes_directory |= bool(re.search(r"\b(cd|pushd) ", text))
        self._launch.changes_modes |= "chmod " in text
        self._launch.library_paths += (each.strip('"') for each in _LIBRARY_PATH.findall(text))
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
                self._launch.named.append(path)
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
