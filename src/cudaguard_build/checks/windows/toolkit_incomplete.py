"""A Visual Studio with no CUDA toolset, or with one whose toolkit is gone."""

import os
from collections.abc import Iterator

from ...machine.versions import dotted, numbers
from ...platforms.windows.visual_studio import VisualStudio, has_integration
from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.nvcc import problem
from ..helpers.protocol import Problem
from ..toolkit_incomplete import CODE
from .helpers.visual_studio import at_most, ways_to_a_toolset


def find(simulation: Simulation) -> Iterator[Problem]:
    config = simulation.input.nvcc_config
    if not (config and config.compiles and (build := config.visual_studio)):
        return
    is_there = build.cuda_dir or numbers(build.cuda) in VisualStudio(build.instance).cuda_toolsets
    if build.cuda and is_there and (os.path.exists(config.nvcc or "") or build.cuda_dir):
        return
    if not build.cuda:
        message = f"CUDA cannot be enabled: {build.cuda_dir or 'Visual Studio'} has no CUDA toolset"
        symptom = "No CUDA toolset found, or: No CUDA Toolkit integration found"
    elif not is_there:
        message = f"-T cuda={build.cuda} names a toolset that Visual Studio does not have"
        symptom = f'The imported project "CUDA {build.cuda}.props" was not found'
    else:
        message = f"Visual Studio uses its CUDA {build.cuda} toolset, but that toolset's nvcc was not found"
        symptom = f"The CUDA Toolkit v{build.cuda} directory '' does not exist"
    bringing = [each for each in simulation.input.toolkits if has_integration(each.root)]
    evidence = [Evidence("Visual Studio", build.instance)]
    evidence += [Evidence("toolset in", f"{x.root} (CUDA {dotted(x.version)})") for x in bringing[:3]]
    ways = [] if bringing else ["install a CUDA toolkit with its Visual Studio integration"]
    yield problem(
        simulation,
        CODE,
        message,
        evidence,
        remedies=ways_to_a_toolset(simulation, build),
        alternatives=[*ways, "configure a new build directory with -G Ninja in the x64 Native Tools prompt"],
        symptom=symptom,
        # CMake itself ends the configure where it has found none. The rest was only read.
        severity=at_most(simulation, "error" if not build.cuda or config.has_failed else "warning"),
    )
