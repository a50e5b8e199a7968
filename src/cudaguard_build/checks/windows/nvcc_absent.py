"""A build that will find no nvcc."""

import os
from collections.abc import Iterator

from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.nvcc import others, problem, switches
from ..helpers.protocol import Problem
from ..nvcc_absent import CODE


def find(simulation: Simulation) -> Iterator[Problem]:
    probe, machine = simulation.nvcc_probe, simulation.input.machine
    if not probe or probe.toolkit:
        return
    config = probe.nvcc_config
    if config.is_clang or config.vanished or config.visual_studio:  # which has its toolset find nvcc
        return
    is_there, is_asked_for = (
        bool(others(simulation, probe)),
        simulation.input.build_dir and config.required,
    )
    if not (is_there or is_asked_for or simulation.input.is_whole_machine):
        return
    evidence = []
    if (named := machine.env.get("CUDA_PATH")) and not os.path.isdir(named):
        evidence.append(Evidence("cause", f"CUDA_PATH is {named}, which does not exist"))
    elif is_there and not config.nvcc:
        evidence.append(Evidence("cause", "neither PATH nor CUDA_PATH leads to a toolkit's bin directory"))
    yield problem(
        simulation,
        CODE,
        f"there is no working nvcc at {config.nvcc}" if config.nvcc else "the build will not find nvcc",
        evidence,
        remedies=switches(simulation, probe),
        alternatives=() if is_there else ["install NVIDIA's CUDA toolkit, and open a new prompt"],
        severity="error" if is_asked_for or config.nvcc else "note",
    )
