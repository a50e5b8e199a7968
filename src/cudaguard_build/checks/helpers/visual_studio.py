"""The rules for the CUDA toolset that Visual Studio compiles with."""

from collections.abc import Iterator

from ...edits import Remedy, UseCudaToolset
from ...machine.nvcc_config import VisualStudioBuild
from ...machine.toolkits import toolkit_around
from ...machine.versions import dotted, numbers
from ...platforms.windows.files import path_key
from ...platforms.windows.visual_studio import VisualStudio, has_integration
from ...report import Evidence, Severity
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from .nvcc import problem, release


def missing_toolset(simulation: Simulation, code: str) -> Iterator[Problem]:
    config = simulation.input.nvcc_config
    if not (config and config.compiles and (build := config.visual_studio)):
        return
    fs = simulation.machine.fs
    is_there = build.cuda_dir or numbers(build.cuda) in VisualStudio(fs, build.instance).cuda_toolsets
    if build.cuda and is_there and (fs.exists(config.nvcc or "") or build.cuda_dir):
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
    bringing = [each for each in simulation.input.toolkits if has_integration(simulation.machine, each.root)]
    evidence = [Evidence("Visual Studio", build.instance)]
    evidence += [Evidence("toolset in", f"{x.root} (CUDA {dotted(x.version)})") for x in bringing[:3]]
    ways = [] if bringing else ["install a CUDA toolkit with its Visual Studio integration"]
    yield problem(
        simulation,
        code,
        message,
        evidence,
        remedies=ways_to_a_toolset(simulation, build),
        alternatives=[*ways, "configure a new build directory with -G Ninja in the x64 Native Tools prompt"],
        symptom=symptom,
        # CMake itself stops if it finds no toolset. The other cases are only inferred from files.
        severity=at_most(simulation, "error" if not build.cuda or config.cmake.has_failed else "warning"),
    )


def other_toolset(simulation: Simulation, code: str) -> Iterator[Problem]:
    config = simulation.input.nvcc_config
    build = config.visual_studio if config else None
    if build and build.cuda and build.nvcc_in_use and not build.is_chosen:
        in_use = toolkit_around(simulation.machine, build.nvcc_in_use)
        if in_use.version and in_use.version != numbers(build.cuda)[:2]:
            yield problem(
                simulation,
                code,
                f"Visual Studio compiles with CUDA {build.cuda}, but your nvcc is from {release(in_use)}",
                [
                    Evidence("your nvcc", build.nvcc_in_use),
                    Evidence("cause", "Visual Studio uses its newest toolset and ignores PATH and CUDA_PATH"),
                ],
                remedies=list(ways_to_a_toolset(simulation, build))[:1],
                alternatives=[f"to keep CUDA {build.cuda}, pass -T cuda={build.cuda}"],
                severity=at_most(simulation, "warning"),
            )


def ways_to_a_toolset(simulation: Simulation, build: VisualStudioBuild) -> Iterator[Remedy]:
    """Yield `-T cuda=` for each toolkit that brings a toolset, first the one whose nvcc is in use."""
    machine, in_use = simulation.machine, path_key(build.nvcc_in_use or "")
    toolkits = sorted(
        simulation.input.toolkits, key=lambda x: (path_key(x.nvcc) != in_use, not machine.fs.exists(x.nvcc))
    )
    roots = dict.fromkeys(each.root for each in toolkits)
    return ((UseCudaToolset(root),) for root in roots if has_integration(machine, root))


def at_most(simulation: Simulation, severity: Severity) -> Severity:
    """Return "note" if no build is being checked, because many users only run prebuilt software."""
    return "note" if simulation.input.is_whole_machine else severity
