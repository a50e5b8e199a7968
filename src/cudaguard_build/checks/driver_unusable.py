"""Check for an installed driver through which CUDA will see no GPU."""

from collections.abc import Iterator

from ..machine.driver import Driver
from ..machine.gpus import VARIABLE, hides_every_gpu
from ..report import Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "driver-unusable"
EXPLANATION = """\
The driver library is installed, but CUDA will see no GPU.

The kernel module may not be loaded, usually after a kernel upgrade or because of Secure Boot. The device
files in `/dev` may be missing, usually in a container started without GPUs. `CUDA_VISIBLE_DEVICES` may also
hide every GPU.

These are normal on build machines, so this is a note, or an error with `require-driver`. In an image, the
variable gets a warning.
"""
_IN_A_CONTAINER = "start the container with --gpus all"


def find(simulation: Simulation) -> Iterator[Problem]:
    driver, is_required = simulation.driver, simulation.settings.require_driver
    if not driver or not driver.library:
        return
    if simulation.input.container:  # whose host provides the module and the device files
        if hides_every_gpu(driver.machine):
            message = f"CUDA will see no GPU: the image's {VARIABLE} hides every GPU"
            way = "remove that ENV line, or override it when you start the container"
            yield Problem(Finding(CODE, "warning", "run", message, alternatives=(way,)))
        return
    # Images ship a forward-compatibility build wherever they run, so it is expected on a build machine.
    is_expected = driver.is_forward_compatible and driver.has_no_module
    if hides_every_gpu(driver.machine) or is_required or not is_expected:
        for cause, way in _causes(driver):
            found = Finding(
                CODE,
                "error" if is_required else "note",
                "run",
                f"CUDA will see no GPU: {cause}",
                symptom="no CUDA-capable device is detected (error 100)",
                alternatives=(way,),
                libraries=(driver.name,),
            )
            yield Problem(found)


def _causes(driver: Driver) -> Iterator[tuple[str, str]]:
    """Yield each reason why CUDA will see no GPU, with its fix."""
    machine = driver.machine
    if hides_every_gpu(machine):
        way = f"unset {VARIABLE}; in a batch job, ask the scheduler for a GPU"
        yield f"{VARIABLE} is {machine.env[VARIABLE]!r}, which hides every GPU", way
    if driver.has_no_module:
        way = "as root, run modprobe nvidia; if that fails, the module is not built or signed for this kernel"
        if driver.in_container:
            way = f"{_IN_A_CONTAINER} on a host where nvidia-smi works"
        yield "the driver library is installed, but its kernel module is not loaded", way
    elif driver.module_version and not driver.is_tegra and (missing := _missing_device_files(driver)):
        way = _IN_A_CONTAINER if driver.in_container else "as root, run nvidia-smi to create the device files"
        yield f"the kernel module is loaded, but there is no {' or '.join(missing)}", way


def _missing_device_files(driver: Driver) -> list[str]:
    if driver.makes_device_files:
        return []
    patterns = {"/dev/nvidiactl": "", "/dev/nvidia": "[0-9]*", "/dev/nvidia-uvm": ""}
    absent = (name for name, rest in patterns.items() if not driver.machine.fs.glob("/", name[1:] + rest))
    return [name + "0" * bool(patterns[name]) for name in absent]
