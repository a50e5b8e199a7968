"""Check for a RUNPATH into the temporary build environment."""

from collections.abc import Iterator

from ..report import Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "runpath-temporary"
EXPLANATION = """\
An installed library has a RUNPATH into the temporary build environment.

pip and uv delete that environment after the build. The path usually comes from
`CMAKE_INSTALL_RPATH_USE_LINK_PATH`. If a library then cannot be found, `library-unreachable` reports it.

To fix it, declare NVIDIA's wheels as runtime dependencies and use a RUNPATH that starts with `$ORIGIN`.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (wheel := simulation.build.wheel):
        return
    installed = (each for each in simulation.outcomes if each.stage == "install" and each.is_acceptable)
    for binary in (x for each in installed for x in each.resolution.binaries() if simulation.target_of(x)):
        for entry in (binary.runpath or binary.rpath or "").split(":"):
            if entry.startswith("/") and wheel.vanishes(entry):
                message = f"{binary.title} will have a RUNPATH to {entry}, which is deleted after the build"
                way = "use an INSTALL_RPATH that starts with $ORIGIN"
                yield Problem(
                    Finding(CODE, "warning", "install", message, alternatives=(way,), targets=(binary.title,))
                )
                return
