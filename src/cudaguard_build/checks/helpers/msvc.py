"""The rules for MSVC as nvcc's host compiler."""

from collections.abc import Iterator

from ...edits import AddCudaFlag, Remedy, UseCudaToolset, UseMsvc
from ...machine.nvcc_probe import NO_CL, NvccProbe
from ...machine.toolkit import Toolkit
from ...machine.toolkits import toolkit_around
from ...machine.versions import dotted
from ...platforms.windows.visual_studio import Msvc, VisualStudio, accepted_msvc, find_visual_studios, msvc_of
from ...report import Evidence
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from .nvcc import problem, release, switches
from .visual_studio import at_most, ways_to_a_toolset

_ANY_MSVC, _ANY_CUDA = "-allow-unsupported-compiler", "-D_ALLOW_COMPILER_AND_STL_VERSION_MISMATCH"


def msvc_problems(simulation: Simulation, probe: NvccProbe, code: str) -> Iterator[Problem]:
    config = probe.nvcc_config
    if not (config.compiles and config.nvcc) or config.is_clang:
        return
    toolkit = probe.toolkit or toolkit_around(simulation.machine, config.nvcc)
    if msvc := msvc_of(simulation.machine, config.host_compiler or ""):
        if refusals := list(_refusals(toolkit, msvc, " ".join(config.flags))):
            yield _refused(simulation, probe, code, toolkit, msvc, refusals)
    elif not config.visual_studio and probe.misses_cl:
        fitting = _fitting(simulation, probe, toolkit)
        way = 'install Visual Studio Build Tools with "Desktop development with C++"; MinGW will not work'
        yield problem(
            simulation,
            code,
            "nvcc will not find cl.exe, the only host compiler that it supports on Windows",
            [Evidence("cause", "this is not a developer prompt, so MSVC is not on PATH")] if fitting else [],
            remedies=fitting,
            alternatives=["use the x64 Native Tools prompt" if find_visual_studios(probe.machine) else way],
            symptom=f"nvcc fatal : {NO_CL}",
            severity=at_most(simulation, "error"),
        )


def _refusals(toolkit: Toolkit, msvc: Msvc, flags: str = "") -> Iterator[tuple[Evidence, str, str]]:
    """Yield each limit that the pair breaks, with its error message and the flag that lifts it."""
    accepted = accepted_msvc(toolkit)
    if accepted and msvc.msc_ver not in accepted and _ANY_MSVC not in flags:
        limit = f"supports MSVC 14.{accepted[0] - 1900} to 14.{accepted[-1] - 1900} (see host_config.h)"
        yield Evidence(release(toolkit), limit), "unsupported Microsoft Visual Studio version!", _ANY_MSVC
    if toolkit.version and toolkit.version < msvc.lowest_cuda and _ANY_CUDA[2:] not in flags:
        wanted = f"CUDA {dotted(msvc.lowest_cuda)} or newer"
        limit = f"requires {wanted} (see yvals_core.h)"
        error = f"error STL1002: Unexpected compiler version, expected {wanted}"
        yield Evidence("this MSVC", limit), error, _ANY_CUDA


def _refused(
    simulation: Simulation,
    probe: NvccProbe,
    code: str,
    toolkit: Toolkit,
    msvc: Msvc,
    refusals: list[tuple[Evidence, str, str]],
) -> Problem:
    build = probe.nvcc_config.visual_studio
    other_toolkits = ways_to_a_toolset(simulation, build) if build else switches(simulation, probe)
    remedies = _fitting(simulation, probe, toolkit)
    remedies += (each for each in other_toolkits if each != (UseCudaToolset(toolkit.root),))
    remedies.append(tuple(AddCudaFlag(flag) for *_, flag in refusals))  # last, as the pair is untested
    is_certain = probe.nvcc_config.cmake.has_failed and not simulation.input.is_whole_machine
    return problem(
        simulation,
        code,
        f"{release(toolkit)} and MSVC {msvc.name} {'do' if is_certain else 'will'} not work together",
        [Evidence("MSVC", msvc.directory), *(evidence for evidence, *_ in refusals)],
        remedies=remedies,
        alternatives=[
            "install a newer CUDA toolkit, or add an older MSVC toolset in the Visual Studio Installer"
        ],
        symptom=refusals[0][1],
        is_doubtful=not is_certain,
    )


def _fitting(simulation: Simulation, probe: NvccProbe, toolkit: Toolkit) -> list[Remedy]:
    """Return a remedy for each installed toolset within both limits. A generator keeps its instance."""
    machine, build = simulation.machine, probe.nvcc_config.visual_studio
    studios = [VisualStudio(probe.machine.fs, build.instance)] if build else find_visual_studios(machine)
    toolsets = (each for studio in studios for each in studio.toolsets if machine.fs.exists(each.compiler))
    return [(UseMsvc(x.instance, x.name),) for x in toolsets if not any(_refusals(toolkit, x))]
