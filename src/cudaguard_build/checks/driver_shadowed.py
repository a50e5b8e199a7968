"""Something that is no driver, loaded in the driver's place."""

from collections.abc import Iterator

from ..machine.driver import NAME
from ..machine.versions import is_stub
from ..report import Evidence, Finding
from ..simulate.result import Simulation
from .helpers.evidence import described, how_it_won, search_rows
from .helpers.path_fixes import ways_to_driver
from .helpers.protocol import Problem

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
    driver = simulation.driver
    # With no driver here, a path that a binary records would still hide one where it is meant to run.
    if not driver or not driver.flaw or not (driver.others or driver.search.rule.is_recorded):
        return
    search = driver.search
    hidden = [Evidence("instead of", described(each.path)) for each in driver.others[:1]]
    found = Finding(
        code=CODE,
        severity="error" if driver.others else "warning",
        stage="run",
        message=f"CUDA will see no GPU: the first {NAME} found is {driver.flaw}",
        evidence=(*how_it_won(simulation, search), *hidden),
        searcher="the loader",
        search=search_rows(search),
        symptom="CUDA driver is a stub library (error 34)"
        if search.found and is_stub(search.found)
        else None,
        alternatives=(f"remove {search.steps[-1].path}",),
        libraries=(NAME,),
    )
    yield Problem(found, ways_to_driver(simulation, driver, driver.others))
