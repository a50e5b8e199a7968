"""PTX that is newer than the driver which has to compile it."""

from collections.abc import Iterator

from .. import catalog
from ..architectures import GpuArch
from ..edits import SetArchitectures
from ..report import Finding
from ..simulate.result import Simulation
from ..system.versions import numbers
from .helpers.nvcc import release
from .helpers.protocol import Fault

CODE = "driver-ptx"
EXPLANATION = """\
The build relies on PTX, and the driver is older than the toolkit that writes it.

A driver runs machine code from any toolkit of its major, but compiles only PTX of its own release or older
(else error 222). So a newer toolkit minor matters only where no machine code in the build fits the GPU. The
fix adds machine code for it.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    nvcc_probe = simulation.nvcc_probe
    version = simulation.settings.target_driver or (simulation.driver and simulation.driver.version)
    if not (
        nvcc_probe
        and version
        and nvcc_probe.nvcc_config.architectures
        and (toolkit := nvcc_probe.toolkit)
        and toolkit.version
    ):
        return
    branch, lowest = catalog.DRIVER_BRANCH.get(toolkit.version), catalog.LOWEST_DRIVER.get(toolkit.version[0])
    if not (branch and lowest and numbers(lowest)[0] <= numbers(version)[0] < branch):
        return
    architectures = tuple(dict.fromkeys(arch for arch, _ in nvcc_probe.nvcc_config.architectures))
    fitting = {gpu: [arch for arch in architectures if arch.runs_on(gpu)] for gpu in simulation.gpus() or ()}
    on_ptx = [gpu for gpu, found in fitting.items() if found and all(arch.is_ptx for arch in found)]
    if on_ptx or (not fitting and all(arch.is_ptx for arch in architectures)):
        wanted = on_ptx or [arch.number for arch in architectures]
        found = Finding(
            code=CODE,
            severity="error",
            stage="run",
            message=f"kernels will fail: the PTX of {release(toolkit)} needs driver {branch}, not {version}",
            symptom="the provided PTX was compiled with an unsupported toolchain (error 222)",
            alternatives=(f"install driver {branch} or later",),
        )
        yield Fault(found, ((SetArchitectures((*architectures, *map(GpuArch, wanted))),),))
