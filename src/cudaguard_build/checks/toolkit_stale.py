"""Check whether the build directory refers to a toolkit that was removed or upgraded."""

from collections.abc import Iterator

from ..edits import UseCompiler
from ..machine.versions import numbers
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.new_toolkit import new_toolkit
from .helpers.nvcc import problem, release, switches

CODE = "toolkit-stale"
EXPLANATION = """\
The build directory refers to a toolkit that has been removed or upgraded.

CMake caches the compiler, its version and each library's path. The fix clears those entries and keeps your
own options, which `--fresh` or changing only `CMAKE_CUDA_COMPILER` would discard.

On Windows, llama-cpp-python and CuPy fail to import if `CUDA_PATH` points to a removed toolkit.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    yield from simulation.reported(CODE)
    if not (nvcc_probe := simulation.nvcc_probe):
        return
    cmake, toolkit = nvcc_probe.nvcc_config.cmake, nvcc_probe.toolkit
    again = [(UseCompiler(toolkit.nvcc, toolkit.root),)] if toolkit else []
    if cmake.vanished:
        # With a compiler that still works, the library may be one that nothing links.
        may_work = toolkit and not any("cudart" in path for path in cmake.vanished)
        yield problem(
            simulation,
            CODE,
            f"the build directory refers to {cmake.vanished[0]}, which no longer exists",
            [Evidence("also missing", path) for path in cmake.vanished[1:3]],
            remedies=[
                *again,
                *switches(simulation, nvcc_probe),
                *([] if may_work else new_toolkit(simulation)),
            ],
            severity="warning" if may_work else "error",
        )
    elif toolkit and cmake.remembered and numbers(cmake.remembered)[:2] != toolkit.version:
        old, new = cmake.remembered, release(toolkit)
        message = f"the build directory was configured with nvcc {old}, but that nvcc is now {new}"
        yield problem(simulation, CODE, message, remedies=again, severity="warning")
