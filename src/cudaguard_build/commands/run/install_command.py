"""Reads a command that installs Python packages with pip or uv."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...credentials import mask_credentials
from ...dist_info import canonical
from ...local_files import read_text
from ...machine.machine import Machine
from ...own_command import own_command
from ...python_env.environment import Environment, read_environment
from ...run_journal import run_options

PYTHON = re.compile(r"(\S*/|.*\\)?python[\d.]*(\.exe)?")
_PIP = re.compile(r"pip([\d.]*)")
_NAMES_PACKAGES = ("-r", "--requirement", "--requirements", "-e", "--editable")
# The options of pip and uv whose value may be the next word.
_TAKES_A_VALUE = re.compile(
    r"-[rectifCpPb]|--(.*-(url|index|package|dir|path|version|platform|strategy|provider|settings?|backend|mode)"
    r"|requirements?|(build-)?constraints?|overrides?|editable|target|prefix|root|python|index|find-links|src"
    r"|(no|only)-binary|trusted-host|(client-)?cert|proxy|retries|timeout|log|platform|abi|implementation|extra"
    r"|group|progress-bar|report|use-(feature|deprecated)|root-user-action|exists-action|(pre)?release|resolution"
    r"|exclude-newer|directory|project|color|config-file|package|optional|(global|build)-option)"
)
_REPEATED = (
    "--force-reinstall",
    "--no-deps",
    "--no-cache-dir",
    "--no-build-isolation",
)  # uv refuses these twice
_FLAGS_LIKE_THOSE = ("--no-index", "--no-cache-dir")
_INSTALLS_ELSEWHERE = (
    "-t",
    "--target",
    "--prefix",
    "--root",
    "--dry-run",
    "--directory",
    "--project",
    "-h",
    "--help",
)


@dataclass(frozen=True)
class InstallCommand:
    machine: Machine  # with the variables that the command sets through `env`
    words: tuple[str, ...]
    start: tuple[str, ...]  # the words up to and including `install`, `add` or `sync`
    options: tuple[tuple[str, ...], ...]  # each with its value, if that is a word of its own
    requirements: tuple[str, ...]
    interpreter: str

    def value(self, *names: str) -> str | None:
        """Return the value of the last of these options, which is empty for a flag, or None."""
        return _value(self.options, names)

    @property
    def names(self) -> set[str]:
        """The canonical names of the packages that the command or its requirements files ask for by name."""
        files = (_value([each], _NAMES_PACKAGES[:3]) for each in self.options)
        lines = [x for file in files if file for x in read_text(self.machine.absolute(file)).splitlines()]
        named = (
            re.match(r"\s*(\w[\w.-]*)\s*($|[\[<>=!~;@#])", each) for each in (*self.requirements, *lines)
        )
        return {canonical(each[1]) for each in named if each}

    @property
    def directory(self) -> str:
        """The directory that is built, if the command names nothing else."""
        editable = filter(None, (_value([each], _NAMES_PACKAGES[3:]) for each in self.options))
        paths = [self.machine.absolute(x.partition("[")[0]) for x in (*self.requirements, *editable)]
        return (
            os.path.normpath(paths[0]) if len(paths) == 1 and os.path.exists(f"{paths[0]}/setup.py") else ""
        )

    @property
    def is_isolated(self) -> bool:
        env = self.machine.env
        by_variable = env.get("UV_NO_BUILD_ISOLATION") or env.get("PIP_NO_BUILD_ISOLATION")
        return not by_variable and self.value("--no-build-isolation", "--no-build-isolation-package") is None

    def environment(self) -> Environment:
        """Return the environment that it installs into. Raises InputError or CannotCheck."""
        return read_environment(self.machine, self.interpreter)

    def without_isolation(self) -> tuple[str, ...]:
        return guarded(self.machine, (*self.words, *["--no-build-isolation"] * self.is_isolated))

    def for_only(self, *words: str) -> tuple[str, ...]:
        """Return a `pip install` with the command's own options, and these words in place of its packages."""
        if self.start[-1] != "install":
            return guarded(
                self.machine, (*self.start[:-1], "pip", "install", "--python", self.interpreter, *words)
            )
        kept = (word for each in self.options if _value([each], _NAMES_PACKAGES) is None for word in each)
        return guarded(
            self.machine,
            (*self.start, *(each for each in kept if not (each in _REPEATED and each in words)), *words),
        )


def guarded(machine: Machine, words: Sequence[str]) -> tuple[str, ...]:
    """Return a command under `cudaguard run`, or nothing if it would repeat a credential."""
    if not (guard := own_command()) or mask_credentials(" ".join(words)) != " ".join(words):
        return ()
    return *guard, "run", *run_options(machine.env), "--", *words


def read_install_command(machine: Machine, command: Sequence[str]) -> InstallCommand | None:
    """Return the command as an install into a Python environment, if it is one."""
    words = list(command)
    if os.path.basename(words[0]) == "env":
        words.pop(0)
        while words and (assignment := re.fullmatch(r"(?s)(\w+)=(.*)", words[0])):
            machine, words = machine.changed({assignment[1]: assignment[2]}), words[1:]
    if not (words and (program := machine.which(words[0]))):
        return None
    name, is_module = os.path.basename(program), PYTHON.fullmatch(program) and words[1:2] == ["-m"]
    tool, rest = ("".join(words[2:3]), words[3:]) if is_module else (name, words[1:])
    verbs = (
        (["pip", "install"], ["add"], ["sync"])
        if tool == "uv"
        else [["install"]]
        if _PIP.fullmatch(tool)
        else []
    )
    if not (verb := next((each for each in verbs if rest[: len(each)] == each), None)):
        return None
    options, requirements = _split(rest := rest[len(verb) :])
    if _value(options, _INSTALLS_ELSEWHERE) is not None:
        return None
    if tool == "uv":
        interpreter = _python_of_uv(machine, options, is_project=verb[0] != "pip")
    else:
        interpreter = program if is_module else _python_of_pip(program)
    start = tuple(command[: len(command) - len(rest)])
    return (
        InstallCommand(machine, tuple(command), start, options, requirements, interpreter)
        if interpreter
        else None
    )


def _split(words: Sequence[str]) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    """Return the options and the other words."""
    options, others, remaining = list[tuple[str, ...]](), [], iter(words)
    for word in remaining:
        if _TAKES_A_VALUE.fullmatch(word) and word not in _FLAGS_LIKE_THOSE:
            options.append((word, next(remaining, "")))
        elif word.startswith("-"):
            options.append((word,))
        else:
            others.append(word)
    return tuple(options), tuple(others)


def _value(options: Sequence[tuple[str, ...]], names: Sequence[str]) -> str | None:
    for word, *following in reversed(options):
        name, _, value = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
        if name in names:
            return value or "".join(following)
    return None


def _python_of_pip(pip: str) -> str:
    """Return the interpreter in the script's first line, or else the one beside it, as for pyenv's shims."""
    first = read_text(pip, 512).partition("\n")[0].removeprefix("#!").strip()
    directory, name = os.path.split(pip)
    return first if PYTHON.fullmatch(first) else os.path.join(directory, name.replace("pip", "python"))


def _python_of_uv(machine: Machine, options: Sequence[tuple[str, ...]], *, is_project: bool) -> str | None:
    """Return the interpreter that uv installs for, unless it is chosen by a version."""
    env = machine.env
    if not is_project and (chosen := _value(options, ("-p", "--python")) or env.get("UV_PYTHON")):
        return machine.which(f"{chosen}/bin/python") or (machine.which(chosen) if "/" in chosen else None)
    if not is_project and (_value(options, ("--system",)) is not None or env.get("UV_SYSTEM_PYTHON")):
        return machine.which("python") or machine.which("python3")
    own = env.get("UV_PROJECT_ENVIRONMENT", ".venv") if is_project else ".venv"
    prefixes: list[str | None] = [os.path.join(each, own) for each in machine.fs.lineage(machine.cwd)]
    if not is_project:
        conda = env.get("CONDA_PREFIX") if env.get("CONDA_DEFAULT_ENV") != "base" else None
        prefixes = [env.get("VIRTUAL_ENV"), conda, *prefixes]
    return next(filter(None, (machine.which(f"{each}/bin/python") for each in prefixes if each)), None)
