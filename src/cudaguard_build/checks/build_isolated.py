"""Check that a torch extension is built against the torch that will import it."""

from collections.abc import Iterator

from ..edits import DisableIsolation
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "build-isolated"
EXPLANATION = """\
A torch extension is built in an isolated environment, which does not have your torch.

pip and uv build each package in a temporary environment with only its declared build requirements. If torch
is not among them, `setup.py` fails to import it. If it is, the newest torch is downloaded, and the extension
may not work with yours.

Pass `--no-build-isolation`, after installing torch and the build tools. `cudaguard run` reports this.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    torch = simulation.input.nvcc_config and simulation.input.nvcc_config.torch
    if torch and torch.isolation:
        evidence = Evidence("installed", f"torch {torch.version} in {torch.directory}")
        message = f"the build uses an isolated environment, which {torch.isolation}"
        yield Problem(Finding(CODE, "error", "compile", message, (evidence,)), ((DisableIsolation(),),))
