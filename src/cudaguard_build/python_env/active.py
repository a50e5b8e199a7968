"""The environment that a user means who names none."""

import glob
import os
import sys

from ..machine.machine import Machine
from ..native import IS_WINDOWS
from .environment import Environment, environment_around, python_of, read_environment
from .project import project_dirs

_SITE = "Lib/site-packages" if IS_WINDOWS else "lib/python3.*/site-packages"


def active_environment(machine: Machine) -> Environment:
    """Return the activated environment, or else the project's, conda's base, or the guard's own."""
    prefix = machine.env.get("VIRTUAL_ENV") or machine.env.get("CONDA_PREFIX")
    has_python = prefix and os.path.lexists(python_of(prefix))
    # Many shells activate conda's base by themselves, so that is no choice of the user's.
    is_base = not machine.env.get("VIRTUAL_ENV") and machine.env.get("CONDA_DEFAULT_ENV") == "base"
    if (is_base or not has_python) and (own := _of_the_project(machine)):
        return own
    return read_environment(machine, python_of(prefix) if prefix and has_python else sys.executable)


def _of_the_project(machine: Machine) -> Environment | None:
    """Return it from its files alone: a checkout can bring any program under the name .venv/bin/python."""
    for directory in machine.cwd, next(project_dirs(machine), machine.cwd):
        for prefix in machine.env.get("UV_PROJECT_ENVIRONMENT") or ".venv", ".pixi/envs/default":
            pattern = f"{glob.escape(os.path.join(directory, prefix))}/{_SITE}"
            # conda keeps python3.1 as a link to python3.11.
            for site in sorted(glob.glob(pattern), key=len, reverse=True):
                if found := environment_around(machine, site):
                    return found
    return None
