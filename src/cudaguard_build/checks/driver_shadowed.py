"""Check for a stub library or another file that is loaded instead of the driver."""

import itertools
import os
from collections.abc import Iterator

from ..edits import SetAside
from ..formats.cuda import is_stub
from ..formats.elf.binary import Binary
from ..machine.rules import RuleKind
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import described, how_it_won, search_rows
from .helpers.image_advice import names_in_image
from .helpers.path_fixes import ways_to_driver

CODE = "driver-shadowed"
EXPLANATION = """\
The loader will load a stub library, an empty file or another library instead of the driver.

The toolkit's stub is only for linking; when loaded, every call fails with CUDA error 34. This happens when a
`stubs` directory containing `libcuda.so.1` is on `LD_LIBRARY_PATH` or in a RUNPATH. On WSL, a Linux driver
package also hides the working library in `/usr/lib/wsl/lib`. On Windows, an `nvcuda.dll` next to the program
hides the one in `System32`.

Remove the file, or take its directory off the search path.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not simulation.machine.platform.has_kernel_module:
        yield from itertools.islice(_check_local_copies(simulation), 1)
        return
    driver = simulation.driver
    # Even with no driver here, a path recorded in a binary would hide the one on the target machine.
    if not driver or not driver.flaw or not (driver.others or driver.search.rule.is_recorded):
        return
    search = driver.search
    hidden = [Evidence("instead of", described(simulation.machine, each.path)) for each in driver.others[:1]]
    is_stubbed = search.found and is_stub(search.found)
    files = names_in_image(driver) if simulation.input.container else [search.steps[-1].path or ""]
    found = Finding(
        code=CODE,
        severity="error" if driver.others else "warning",
        stage="run",
        message=f"CUDA will see no GPU: the first {driver.name} found is {driver.flaw}",
        evidence=(*how_it_won(simulation, search), *hidden),
        searcher="the loader",
        search=search_rows(simulation.machine, search),
        symptom="CUDA driver is a stub library (error 34)" if is_stubbed else None,
        alternatives=(f"remove {' and '.join(files)}",),
        libraries=(driver.name,),
    )
    yield Problem(found, ways_to_driver(simulation, driver, driver.others))


def _check_local_copies(simulation: Simulation) -> Iterator[Problem]:
    """Yield a problem for each imported nvcuda.dll that hides the driver. cudart always uses System32's."""
    machine = simulation.machine
    for driver in simulation.drivers.values():
        search, path = driver.search, driver.search.steps[-1].path
        installed = os.path.join(machine.platform.driver_dirs(machine)[0], driver.name)
        is_beside = search.rule.kind in (RuleKind.PROGRAM_DIR, RuleKind.DLL_DIR)
        is_imported = driver.name in map(str.lower, search.requester.needed)
        if is_beside and is_imported and path and isinstance(simulation.disk.read(installed), Binary):
            flaw = driver.flaw or "not the one that the driver installed"
            verb = "will" if driver.flaw else "may"
            message = f"CUDA {verb} see no GPU: the first {driver.name} found is {flaw}"
            evidence = *how_it_won(simulation, search), Evidence("instead of", described(machine, installed))
            found = Finding(CODE, "error", "run", message, evidence, libraries=(driver.name,))
            yield Problem(found, ((SetAside(path),),), is_doubtful=not driver.flaw)
