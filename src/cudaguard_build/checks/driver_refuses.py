"""Report an error that the driver returned during `--confirm`."""

import re
from collections.abc import Iterator

from ..machine.ask_driver import Answer
from ..report import Evidence, Finding, Severity
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from . import driver_mismatch, driver_shadowed, driver_too_old, driver_unusable
from .helpers.evidence import how_it_won

CODE = "driver-refuses"
EXPLANATION = """\
The driver returned an error, or did not respond, during `--confirm`.

cudaguard initializes CUDA, lists the devices and creates a context on each.

If no GPU is visible, "no device" and "stub library" are normal for a build machine, and are errors only with
`require-driver`. A GPU that another job has filled or reserved is a warning, unless `require-driver` is set
and no other GPU works.
"""
# The meanings are those of CUresult in cuda.h.
ERRORS = {
    2: (
        "out of memory",
        "stop the process that is using the GPU's memory (see nvidia-smi), or select another GPU with "
        "CUDA_VISIBLE_DEVICES",
    ),
    34: (
        "this libcuda is the toolkit's stub library",
        "remove the stubs directory from LD_LIBRARY_PATH and the RUNPATH",
    ),
    35: ("the driver is older than the CUDA runtime", "upgrade the driver, or use a build for an older CUDA"),
    46: (
        "the GPU is busy or unavailable",
        "stop the process that holds the GPU in exclusive mode (see nvidia-smi), or select another GPU with "
        "CUDA_VISIBLE_DEVICES",
    ),
    100: (
        "no GPU detected",
        "check that nvidia-smi lists a GPU and CUDA_VISIBLE_DEVICES includes it; "
        "start containers with --gpus all",
    ),
    304: (
        "a system call was denied",
        "allow access to /dev/nvidia* in the current sandbox, seccomp profile or container",
    ),
    802: (
        "the system is not yet initialized",
        "as root, start nvidia-fabricmanager (same version as the driver); machines with NVSwitch need it",
    ),
    803: (
        "libcuda and the kernel module have different versions",
        "reboot if the driver was upgraded; in a container, remove libcuda from the image",
    ),
    804: (
        "this GPU does not support a forward-compatibility libcuda",
        "remove the cuda-compat directory from LD_LIBRARY_PATH and the image, or upgrade the driver",
    ),
    999: (
        "an unknown error, which often follows a suspend or a GPU crash",
        "as root, run rmmod nvidia_uvm and modprobe nvidia_uvm, or reboot",
    ),
}
_NO_ANSWER = "check that nvidia-smi responds and look for NVRM messages in dmesg; reboot if the GPU is hung"
_ON_WINDOWS = (
    "check that nvidia-smi lists the GPU and Device Manager shows no error; otherwise reinstall the driver"
)


def find(simulation: Simulation) -> Iterator[Problem]:
    driver, answer = simulation.driver, simulation.driver_answer
    if not (driver and answer) or answer.error == 0:
        return
    is_builder = answer.error in (34, 100) and not driver.gpus
    severity: Severity = "note" if is_builder and not simulation.settings.require_driver else "error"
    if answer.is_busy:  # this may be temporary
        severity = "error" if simulation.settings.require_driver and not answer.works else "warning"
    checks = driver_shadowed, driver_mismatch, driver_too_old, driver_unusable
    predicted = (problem.finding for check in checks for problem in check.find(simulation))
    symptoms = (each.symptom or "" for each in predicted if each.severity in (severity, "error"))
    if any(re.search(rf"error {answer.error}\b", each) for each in symptoms):
        return
    way = ERRORS.get(answer.error or 0, ("", _NO_ANSWER))[1]
    if not simulation.machine.platform.has_kernel_module and answer.error not in (2, 35, 46):
        way = _ON_WINDOWS  # the fixes for the other errors apply only to Linux
    evidence = *how_it_won(simulation, driver.search), *(Evidence("device", x) for x in answer.devices)
    effect = "a GPU is currently unavailable" if answer.is_busy else "CUDA does not work here"
    message = f"{effect}: {in_words(answer)}"
    found = Finding(CODE, severity, "run", message, evidence, alternatives=(way,), libraries=(driver.name,))
    yield Problem(found)


def in_words(answer: Answer) -> str:
    if answer.error is None:
        return answer.call
    device = "" if answer.device is None else f" on GPU {answer.device}"
    meaning = f" ({ERRORS[answer.error][0]})" if answer.error in ERRORS else ""
    return f"error {answer.error} from {answer.call}{device}{meaning}"
