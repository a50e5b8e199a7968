"""A GPU on which nothing in the build runs."""

from collections.abc import Iterator

from ..architectures import GpuArch, as_cmake_list
from ..edits import SetArchitectures
from ..simulate.result import Simulation
from .helpers.nvcc import fault
from .helpers.protocol import Fault

CODE = "arch-uncovered"
EXPLANATION = """\
Nothing in the build runs on this machine's GPU, or on one that `target-arch` names.

Machine code runs on its own generation, from its minor upward. PTX runs on anything newer, unless it is of an
`a` or `f` form. Where neither fits, the first kernel fails with error 209. The fix adds that GPU.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    nvcc_probe = simulation.nvcc_probe
    if not nvcc_probe or not nvcc_probe.nvcc_config.architectures or nvcc_probe.nvcc_config.native:
        return
    architectures = tuple(dict.fromkeys(arch for arch, _ in nvcc_probe.nvcc_config.architectures))
    if left_out := [
        gpu for gpu in simulation.gpus() or () if not any(arch.runs_on(gpu) for arch in architectures)
    ]:
        built = as_cmake_list(architectures)
        yield fault(
            simulation,
            CODE,
            f"nothing in this build ({built}) runs on a GPU of architecture {left_out[0]}",
            remedies=[(SetArchitectures((*architectures, *map(GpuArch, left_out))),)],
            symptom="no kernel image is available for execution on the device (error 209)",
            severity="warning",
        )
