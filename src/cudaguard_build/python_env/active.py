"""Finds the Python environment to check when the user does not name one."""

import os
import sys

from ..machine.machine import Machine
from .environment import Environment, environment_around, read_environment
from .project import project_dirs


def active_environment(machine: Machine) -> Environment:
    """Return the activated environment, or else the project's, conda's base, or cudaguard's own."""
    prefix = machine.env.get("VIRTUAL_ENV") or machine.env.get("CONDA_PREFIX")
    python = prefix and machine.platform.python_of(machine.fs, prefix)
    has_python = python and machine.fs.exists(python, follow=False)
    # Many shells activate conda's base automatically, so it may not be the user's choice.
    is_base = not machine.env.get("VIRTUAL_ENV") and machine.env.get("CONDA_DEFAULT_ENV") == "base"
    if (is_base or not has_python) and (own := _project_environment(machine)):
        return own
    return read_environment(machine, python if python and has_python else sys.executable)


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
