"""Check that the libcuda.so next to the driver points to it."""

import os
from collections.abc import Iterator

from ..formats.elf.binary import BadFile
from ..machine.driver import LIBCUDA
from ..report import Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import with_link_target

CODE = "driver-link-broken"
EXPLANATION = """\
The `libcuda.so` next to the driver is empty, a dangling symlink or a different library.

Container images built with the GPU runtime often have an empty file there. This is a note: existing programs
load `libcuda.so.1`, so only linking with `-lcuda` at run time is affected. For Triton, see `triton-helper`.

Replace the file with a symlink to `libcuda.so.1`.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    library = simulation.driver and simulation.driver.library
    if not library or (simulation.triton and simulation.triton.link_name != LIBCUDA):
        return
    path = f"{os.path.dirname(library.path)}/libcuda.so"
    link = simulation.disk.read(path)
    if isinstance(link, BadFile) or (link and link.soname not in (None, LIBCUDA)):
        what = link.what if isinstance(link, BadFile) else f"another library ({link.soname})"
        shown = with_link_target(simulation.machine, path, is_bad=True)
        message = f"{shown} is {what}, so -lcuda will not link the driver from there"
        way = f"replace {path} with a symlink to {LIBCUDA}"
        yield Problem(Finding(CODE, "note", "link", message, alternatives=(way,)))
