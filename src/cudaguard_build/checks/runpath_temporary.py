"""A RUNPATH into the build environment, which is deleted after the build."""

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
    wheel = simulation.build.wheel
    installed = [
        outcome for outcome in simulation.outcomes if outcome.stage == "install" and outcome.is_acceptable
    ]
    for binary in (each for outcome in installed for each in outcome.resolution.binaries()) if wheel else ():
        for entry in (
            (binary.runpath or binary.rpath or "").split(":") if simulation.target_of(binary) else ()
        ):
            if wheel and entry.startswith("/") and wheel.vanishes(entry):
                message = f"{binary.title} will have a RUNPATH to {entry}, which is deleted after the build"
                way = "use an INSTALL_RPATH that starts with $ORIGIN"
                yield Problem(
                    Finding(CODE, "warning", "install", message, alternatives=(way,), targets=(binary.title,))
                )
                return
