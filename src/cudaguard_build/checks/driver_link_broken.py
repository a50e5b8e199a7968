"""A libcuda.so beside the driver that does not lead to it."""

import os
from collections.abc import Iterator

from ..elf.binary import BadFile
from ..report import Finding
from ..simulate.result import Simulation
from ..system.driver import NAME
from .helpers.protocol import Fault

CODE = "driver-link-broken"
EXPLANATION = """\
The libcuda.so beside the driver is empty, dangling or another library.

Programs load libcuda.so.1, so nothing that is built already suffers, and this is a note. What links with
-lcuda at run time does suffer: a container image made with the GPU runtime often has an empty file there.
Where Triton is affected, `triton-helper` reports it.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    library = simulation.driver and simulation.driver.library
    if not library or (simulation.triton and simulation.triton.link_name != NAME):
        return
    path = f"{os.path.dirname(library.path)}/libcuda.so"
    link = simulation.disk.read(path)
    if isinstance(link, BadFile) or (link and link.soname not in (None, NAME)):
        what = link.what if isinstance(link, BadFile) else f"another library, {link.soname}"
        message = f"{path} is {what}, so linking with -lcuda there goes wrong"
        yield Fault(Finding(CODE, "note", "link", message, alternatives=(f"make it a symlink to {NAME}",)))
