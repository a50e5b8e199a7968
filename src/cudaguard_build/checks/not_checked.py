"""A verdict that could not be reached."""

from collections.abc import Iterator

from ..report import Finding
from ..simulate.result import Simulation
from .helpers.protocol import Fault

CODE = "not-checked"
EXPLANATION = """\
The guard could not judge the real build, so nothing is known to have passed.

The reasons are a rehearsal that is needed and not possible (`rehearse` is never, or the project holds a file
lock, or fails or changes on a second configure), a system other than x86-64 or aarch64 glibc, no Python, a
guard that was uninstalled, or a fault of the guard itself.

The build goes on. With the setting `required`, this is an error.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    if simulation.input.doubt:
        yield Fault(Finding(CODE, "warning", "link", f"not checked: {simulation.input.doubt}"))
    for gap in simulation.gaps:
        yield Fault(
            Finding(CODE, "warning", "load" if gap.code == "load" else "link", f"not checked: {gap.reason}")
        )
