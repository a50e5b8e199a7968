"""The checks whose rule differs on Windows. Each module here takes the place of its namesake's `find`."""

import importlib
import os
from collections.abc import Iterable

from ...simulate.result import Simulation
from ..helpers.protocol import Check, Problem

# Each import names its DLL, so two majors in one process do not mix. The rest are about ld, glibc and gcc.
_ONLY_ON_LINUX = """
    compile-failed cxx-library driver-link-broken driver-mismatch glibc-clash jit-toolkit mixed-majors
    parts-mismatch runpath-temporary shell-dependent sysroot-mixed triton-helper
""".split()  # noqa: SIM905


def find(check: Check, simulation: Simulation) -> Iterable[Problem]:
    name = check.CODE.replace("-", "_")
    if os.path.exists(f"{os.path.dirname(__file__)}/{name}.py"):
        check = importlib.import_module(f"{__name__}.{name}")
    elif check.CODE in _ONLY_ON_LINUX:
        return ()
    return check.find(simulation)
