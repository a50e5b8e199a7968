"""Check for the `native` architecture on a machine with no GPU."""

from collections.abc import Iterator

from ..architectures import GpuArch, covering, one_of_each_generation
from ..edits import SetArchitectures
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.nvcc import is_known_to_torch, problem

CODE = "arch-native"
EXPLANATION = """\
The build targets the `native` architecture, but this machine has no GPU to detect.

Older CMake releases reject this, which is an error. Newer ones build for nvcc's default architecture, which
may not suit your GPU; that is a warning. A torch extension without `TORCH_CUDA_ARCH_LIST` fails with
`IndexError` for the same reason, as in every `docker build`.

The fix sets the architectures from `target-arch`, or else the first of each generation that nvcc supports.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    nvcc_probe = simulation.nvcc_probe
    if not nvcc_probe or not nvcc_probe.nvcc_config.native or not nvcc_probe.toolkit or nvcc_probe.gpus != ():
        return
    config = nvcc_probe.nvcc_config
    usable = [number for number in nvcc_probe.supported if is_known_to_torch(config, GpuArch(number))]
    architectures = covering(simulation.settings.target_arch or one_of_each_generation(usable))
    is_refused = config.native == "refused"
    outcome = "CMake will reject it" if is_refused else "nvcc will use its default"
    message = f"the architecture is `native`, but this machine has no GPU, so {outcome}"
    if config.cmake.limit and config.cmake.limit.word == "native":
        message = f"CMake {config.cmake.limit.version} does not support `native` (needs 3.24 and a GPU)"
    if config.torch:
        message = "TORCH_CUDA_ARCH_LIST lists no architecture, and there is no GPU for torch to detect"
    yield problem(
        simulation,
        CODE,
        message,
        symptom="IndexError: list index out of range" if config.torch else None,
        remedies=[(SetArchitectures(architectures),)] if architectures else [],
        alternatives=["specify the architecture of the GPU that will run this build"],
        severity="error" if is_refused else "warning",
    )
