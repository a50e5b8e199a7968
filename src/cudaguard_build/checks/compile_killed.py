"""Report a compile that the kernel killed for lack of memory."""

from collections.abc import Iterable

from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "compile-killed"
EXPLANATION = """\
A compiler was killed, usually because the build ran out of memory.

One nvcc job can need several gigabytes, and `make -j`, Ninja and PyTorch extensions start at least one job
for each core. In a container, they may count the host's cores but get only the container's memory.

Run fewer jobs at once: pass `-j`, or set `MAX_JOBS` for a PyTorch extension or `CMAKE_BUILD_PARALLEL_LEVEL`
for `cmake --build`. If a single job is too large, build for fewer GPU architectures or add memory or swap.

`cudaguard run` reports this when the kernel has recorded an out-of-memory kill during a CUDA build, and
suggests a job count that fits the machine or its cgroup.
"""


def find(simulation: Simulation) -> Iterable[Problem]:
    """Return no problem: a kill cannot be predicted, so only `run` and `diagnose` report one."""
    return ()
