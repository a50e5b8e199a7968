"""Advice to load an environment module that provides a toolkit."""

from collections.abc import Callable

from ...machine.env_modules import available_modules
from ...machine.machine import Machine
from ...machine.toolkit import Toolkit
from ...machine.toolkits import toolkit_around


def toolkit_modules(machine: Machine, fits: Callable[[Toolkit], bool]) -> list[str]:
    """Return `module load` for the newest module that puts the nvcc of a fitting toolkit on PATH, if any."""
    offers = [
        (toolkit.version or (), module.name)
        for module in available_modules(machine, "cuda|nvhpc")
        for nvcc in (f"{each}/nvcc" for each in module.program_directories)
        if machine.fs.is_executable(nvcc)
        and fits(toolkit := toolkit_around(machine, machine.fs.resolve(nvcc)))
    ]
    return [f"module load {max(offers)[1]}"] if offers else []
