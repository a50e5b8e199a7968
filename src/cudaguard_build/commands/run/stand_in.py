"""What the `cmake` stand-in does before it becomes the real CMake."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from ...platforms.local import local_machine
from ...progress import show_progress
from ...protocol import Status
from ...render.color import colored
from ...run_journal import read_entries
from .arming import prepare
from .build_tools import dir_of_cmake


def before_cmake(arguments: Sequence[str]) -> int:
    """Prepare the directory of one CMake run, and return Status.STOP if its build must not start."""
    machine = local_machine(os.environ)
    try:
        use = dir_of_cmake(machine, arguments)
    except (ValueError, LookupError, AttributeError, TypeError):  # CMake will report the invalid presets
        return 0
    if use and not use.configures:
        path = os.path.realpath(use.directory)
        own = [each for each in read_entries(machine.env) if each.path == path and each.kind != "used"]
        if own and own[-1].kind == "deferred":
            from .generated_files import check_generated_files  # slow, and few CMake runs need it

            with show_progress("checking the build", verbose=False):
                verdict = check_generated_files(machine, own[-1], can_stop=True)
            if verdict and verdict.kind == "stopped":
                with suppress(OSError):
                    print(colored(verdict.message, sys.stderr), file=sys.stderr, flush=True)
                return Status.STOP
    prepare(machine, use)
    return 0
