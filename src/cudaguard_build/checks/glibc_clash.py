"""Check for math functions that glibc and the toolkit's headers declare differently."""

import re
from collections.abc import Iterator

from ..edits import LinkToolkit
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed
from .helpers.nvcc import problem, release, switches

CODE = "glibc-clash"
EXPLANATION = """\
The toolkit's math headers conflict with a newer glibc, so no CUDA source compiles.

glibc 2.41 added `sinpi` and `cospi`, and 2.42 added `rsqrt`, with exception specifications that older
toolkits omit. Changing the compiler does not help.

`cudaguard link-toolkit` fixes this without root. It creates a toolkit of symlinks and, if a trial build shows
the conflict, patches its own copy of `crt/math_functions.h`.
"""
ERROR_PATTERN = re.compile(r'exception specification is incompatible with that of previous function "(\w+)"')


def find(simulation: Simulation) -> Iterator[Problem]:
    nvcc_probe = simulation.nvcc_probe
    if not nvcc_probe or not nvcc_probe.toolkit:
        return
    if names := list(dict.fromkeys(ERROR_PATTERN.findall(simulation.compile_error))):
        patch = "link-toolkit fixes these in a patched copy of crt/math_functions.h"
        yield problem(
            simulation,
            CODE,
            f"nothing will compile: the {release(nvcc_probe.toolkit)} math headers conflict with this glibc",
            [Evidence("functions", f"{listed(names)} ({patch})")],
            remedies=[(LinkToolkit(nvcc_probe.toolkit.nvcc),), *switches(simulation, nvcc_probe)],
            alternatives=["install a newer toolkit"],
            symptom=f'exception specification is incompatible with that of previous function "{names[0]}"',
        )
