"""A build that compiles with one toolkit, and is meant for or linked with another."""

import os
from collections.abc import Iterator

from ... import catalog
from ...edits import UseCompiler
from ...machine.toolkit import toolkit_around
from ...machine.versions import dotted, numbers
from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.nvcc import problem, release
from ..helpers.protocol import Problem
from ..toolkits_disagree import CODE
from .helpers.visual_studio import at_most, ways_to_a_toolset


def find(simulation: Simulation) -> Iterator[Problem]:
    config = simulation.input.nvcc_config
    build = config.visual_studio if config else None
    if build and build.cuda and build.nvcc_in_use and not build.is_chosen:
        in_use = toolkit_around(build.nvcc_in_use)
        if in_use.version and in_use.version != numbers(build.cuda)[:2]:
            yield problem(
                simulation,
                CODE,
                f"Visual Studio compiles with CUDA {build.cuda}, but your nvcc is from {release(in_use)}",
                [
                    Evidence("your nvcc", build.nvcc_in_use),
                    Evidence("cause", "Visual Studio uses its newest toolset and ignores PATH and CUDA_PATH"),
                ],
                remedies=list(ways_to_a_toolset(simulation, build))[:1],
                alternatives=[f"to keep CUDA {build.cuda}, pass -T cuda={build.cuda}"],
                severity=at_most(simulation, "warning"),
            )
            return
    yield from _of_two_majors(simulation)


def _of_two_majors(simulation: Simulation) -> Iterator[Problem]:
    nvcc = simulation.input.compiler
    for target in simulation.input.dll_targets:
        for name, path in target.linked_against:
            majors = catalog.majors(name)
            if nvcc and target.major and majors and target.major not in majors:
                is_ninja = not (simulation.input.nvcc_config and simulation.input.nvcc_config.visual_studio)
                yield problem(
                    simulation,
                    CODE,
                    f"{target.name} compiles with CUDA {dotted(nvcc.version)} but links CUDA {max(majors)}",
                    [Evidence("links", f"the import library of {name}, in {os.path.dirname(path)}")],
                    remedies=[(UseCompiler(nvcc.nvcc, nvcc.root),)] if is_ninja else [],
                    alternatives=[f"set CUDAToolkit_ROOT to {nvcc.root}"],
                    severity="warning",
                    stage="link",
                )
                return
