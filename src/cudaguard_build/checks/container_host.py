"""Check that Docker and Podman can give a container a GPU."""

from collections.abc import Iterator

from ..report import Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "container-host"
EXPLANATION = """\
Docker or Podman on this machine is not set up to give a container a GPU.

Both need the NVIDIA Container Toolkit.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    machine, driver = simulation.machine, simulation.driver
    if not (simulation.input.is_whole_machine and driver and driver.module_version) or driver.in_container:
        return
    if any(map(machine.which, ("dockerd", "podman"))) and not machine.which("nvidia-ctk"):
        message = "containers cannot use the GPU: the NVIDIA Container Toolkit is not installed"
        yield Problem(Finding(CODE, "note", "run", message))
