"""The environment variables that a trial depends on."""

import os
import re

from .machine import Machine

NVCC_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_STEERING = re.compile(r"(NVCC|CCACHE)_\w+|\w*PATH|LD_PRELOAD|GCC_EXEC_PREFIX")


def steering_variables(machine: Machine) -> list[tuple[str, str]]:
    """Return the variables that affect a compile or link."""
    pairs = [pair for pair in machine.env.items() if _STEERING.fullmatch(pair[0])]
    return sorted(pairs + [("TMPDIR", "unusable")] * has_unusable_tmpdir(machine))


def has_unusable_tmpdir(machine: Machine) -> bool:
    fs, path = machine.fs, machine.env.get("TMPDIR", "")
    return os.path.isabs(path) and not (fs.is_dir(path) and fs.allows(path, os.W_OK | os.X_OK))
