"""The command that starts this installation of the guard from the user's shell."""

import os
import re
import shlex
import subprocess
import sys
from functools import cache

from .filesystem import LOCAL
from .native import IS_WINDOWS

NAME = "cudaguard"
# The directories in which pip, build and uv make a build environment, which is deleted after the build.
BUILD_ENVIRONMENT = re.compile(r"build-env-[^/\\]+|builds-v\d+[/\\][^/\\]+")


@cache
def own_command() -> tuple[str, ...] | None:
    """Return the command's arguments, or None if the guard exists only in a temporary build environment."""
    lasting = [x for x in os.get_exec_path() if os.path.isabs(x) and not BUILD_ENVIRONMENT.search(x)]
    if script := _script_in(lasting):
        return (script if "UV" in os.environ else NAME,)  # uvx and `uv run` extend PATH for one command
    package = os.path.dirname(os.path.abspath(__file__))
    if BUILD_ENVIRONMENT.search(package):
        return None
    if BUILD_ENVIRONMENT.search(sys.executable):
        return os.path.realpath(sys.executable), package
    script = _script_in([os.path.dirname(sys.executable)])
    return (script,) if script else (sys.executable, package)


def own_command_text() -> str | None:
    """Return `own_command`, quoted for the user's shell."""
    if not (words := own_command()):
        return None
    if not IS_WINDOWS:
        return shlex.join(words)
    text = subprocess.list2cmdline(words)
    # PowerShell treats a quoted first word as a string. cmd sets PROMPT for its child processes.
    return f"& {text}" if text.startswith('"') and "PROMPT" not in os.environ else text


def with_own_command(text: str) -> str:
    """Rewrite each `cudaguard` command in a constant text so that it runs this installation."""
    return re.sub(
        rf"\b{NAME}(?= (?:(?:link|install)-toolkit|probe|run|explain|diagnose)\b)",
        lambda _: own_command_text() or NAME,
        text,
    )


def _script_in(directories: list[str]) -> str | None:
    """Find the `cudaguard` script. On Windows, shutil.which would look in the working directory first."""
    endings = (".exe", ".bat", ".cmd") if IS_WINDOWS else ("",)
    paths = (os.path.join(each, NAME + ending) for each in directories for ending in endings)
    return next(filter(LOCAL.is_executable, paths), None)
