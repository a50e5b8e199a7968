"""An nvcuda.dll that comes before the driver's own."""

from collections.abc import Iterator

from ...edits import SetAside
from ...machine.driver import NAME
from ...machine.rules import RuleKind
from ...platforms.windows.driver import WindowsDriver
from ...report import Evidence, Finding
from ...simulate.result import Simulation
from ..driver_shadowed import CODE
from ..helpers.evidence import described, how_it_won
from ..helpers.protocol import Problem


def find(simulation: Simulation) -> Iterator[Problem]:
    for driver in simulation.drivers.values():
        search, path = driver.search, driver.search.steps[-1].path
        is_beside = search.rule.kind in (RuleKind.PROGRAM_DIR, RuleKind.DLL_DIR)
        # Only for a file that imports it. cudart opens the one in System32 by itself.
        is_imported = NAME in map(str.lower, search.requester.needed)
        if isinstance(driver, WindowsDriver) and driver.installed and is_beside and is_imported and path:
            flaw = driver.flaw or "not the one that the driver installed"
            found = Finding(
                CODE,
                "error" if driver.flaw else "warning",
                "run",
                f"CUDA {'will' if driver.flaw else 'may'} see no GPU: the first {NAME} found is {flaw}",
                (*how_it_won(simulation, search), Evidence("instead of", described(driver.installed.path))),
                libraries=(NAME,),
            )
            yield Problem(found, ((SetAside(path),),))
            return
