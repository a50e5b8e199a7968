"""Report packages that select their CUDA code by version number and will not find a match."""

from collections.abc import Iterator

from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "package-mismatch"
EXPLANATION = """\
A package selects its CUDA code by version number and will not find a match.

JAX ignores a CUDA plugin whose version differs from jaxlib's. bitsandbytes loads the library named after
torch's CUDA version, or after `BNB_CUDA_VERSION`, which is often left over from another environment. Both
still import without an error. CuPy fails to import if `cuda-bindings` has a different major version.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    return simulation.reported(CODE)
