"""`native` on a machine with no GPU."""

from collections.abc import Iterator

from ..architectures import GpuArch
from ..edits import SetArchitectures
from ..simulate.result import Simulation
from .helpers.nvcc import fault
from .helpers.protocol import Fault

CODE = "arch-native"
EXPLANATION = """\
The build asks for the architecture `native`, and this machine has no GPU to take it from.

Older releases of CMake refuse that. Newer ones build for nvcc's default, which may not suit the GPU that the
result is meant for; that is a warning. The fix names the architectures of `target-arch`, or else the first of
each generation that nvcc supports.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    nvcc_probe = simulation.nvcc_probe
    if not nvcc_probe or not nvcc_probe.nvcc_config.native or not nvcc_probe.toolkit or nvcc_probe.gpus != ():
        return
    generations = {number // 10: number for number in reversed(nvcc_probe.supported)}
    numbers = sorted(simulation.settings.target_arch or generations.values())
    architectures = (*map(GpuArch, numbers), *(GpuArch(number, is_ptx=True) for number in numbers[-1:]))
    is_refused = nvcc_probe.nvcc_config.native == "refused"
    outcome = "CMake refuses it" if is_refused else "nvcc will guess one"
    yield fault(
        simulation,
        CODE,
        f"the architecture is `native`, and with no GPU here {outcome}",
        remedies=[(SetArchitectures(architectures),)] if architectures else [],
        alternatives=["name the architecture of the GPU that will run this"],
        severity="error" if is_refused else "warning",
    )
