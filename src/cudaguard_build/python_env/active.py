"""Finds the Python environment to check when the user does not name one."""

import os
import re
import sys
from collections.abc import Iterator

from ..errors import CannotCheck, InputError
from ..machine.machine import Machine
from .environment import Environment, environment_around, read_environment
from .project import project_dirs

# uvx and `uv run --with` make an environment in uv's cache, and put it on PATH for one command.
_IN_UVS_CACHE = re.compile(r"[/\\](archive|builds|environments)-v\d+[/\\]")
_TOOL_RECEIPTS = ("uv-receipt.toml", "pipx_metadata.json")


def active_environment(machine: Machine) -> Environment:
    """Return the first of: a notebook's kernel, the activated environment, the project's, the one on PATH.

    Without any of those, return conda's base or cudaguard's own.
    """
    if _is_in_a_kernel():
        return read_environment(machine, sys.executable)
    venv = _activated_venv(machine)
    prefix = venv or machine.env.get("CONDA_PREFIX")
    python = prefix and machine.platform.python_of(machine.fs, prefix)
    activated = python if python and machine.fs.exists(python, follow=False) else None
    # Many shells activate conda's base automatically, so it may not be the user's choice.
    if activated and (venv or machine.env.get("CONDA_DEFAULT_ENV") != "base"):
        return read_environment(machine, activated)
    found = _project_environment(machine) or _environment_on_path(machine)
    return found or read_environment(machine, activated or sys.executable)


def _is_in_a_kernel() -> bool:
    """Return whether this process runs a notebook. Its variables are the server's, and describe that."""
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return hasattr(get_shell and get_shell(), "kernel")


def _activated_venv(machine: Machine) -> str | None:
    """Return the activated virtual environment, or the one over which `uv run --with` has laid it."""
    if not (prefix := machine.env.get("VIRTUAL_ENV")):
        return None
    settings = machine.fs.read_text(f"{prefix}/pyvenv.cfg")
    if base := re.search(r"^extends-environment *= *(.*\S)", settings, re.MULTILINE):
        return base[1] if machine.fs.exists(f"{base[1]}/pyvenv.cfg") else None
    return prefix


def _project_environment(machine: Machine) -> Environment | None:
    """Return the project's environment without running it: a checkout's .venv/bin/python is untrusted."""
    for directory in machine.cwd, next(project_dirs(machine), machine.cwd):
        for prefix in machine.env.get("UV_PROJECT_ENVIRONMENT") or ".venv", ".pixi/envs/default":
            sites = machine.fs.glob(os.path.join(directory, prefix), machine.platform.site_pattern)
            # conda keeps python3.1 as a link to python3.11.
            for site in sorted(sites, key=len, reverse=True):
                if found := environment_around(machine, site):
                    return found
    return None


def _environment_on_path(machine: Machine) -> Environment | None:
    """Return the environment of `python` or `python3`. Raises CannotCheck if there is only a broken one."""
    failure = None
    for python in _pythons_on_path(machine):
        try:
            return read_environment(machine, python)
        except InputError:  # Python 2, or Windows' shortcut to its store
            continue
        except CannotCheck as reason:  # such as a pyenv shim for a version that has only python3
            failure = failure or reason
    if failure:
        raise failure
    return None


def _pythons_on_path(machine: Machine) -> Iterator[str]:
    directories = [each for each in machine.program_dirs() if not _only_runs_a_tool(machine, each)]
    users = machine.changed({"PATH": machine.platform.path_separator.join(directories)})
    return filter(None, map(users.which, ("python", "python3")))


def _only_runs_a_tool(machine: Machine, directory: str) -> bool:
    """Return whether a directory of PATH is in an environment that uv or pipx made to run a command."""
    prefix = os.path.dirname(os.path.normpath(directory))
    has_receipt = any(machine.fs.exists(f"{prefix}/{name}") for name in _TOOL_RECEIPTS)
    is_own = machine.fs.resolve(prefix) == machine.fs.resolve(sys.prefix)
    return (is_own and has_receipt) or bool("UV" in machine.env and _IN_UVS_CACHE.search(prefix))
