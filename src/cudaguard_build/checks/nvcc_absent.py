"""Check that the build will find an nvcc that can locate its toolkit."""

import os
from collections.abc import Iterator

from ..machine.nvcc_config import Route
from ..machine.nvcc_probe import NvccProbe
from ..machine.toolkits import is_wheels, toolkit_around, toolkit_at
from ..machine.versions import numbers
from ..own_command import own_command
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import with_link_target
from .helpers.modules import toolkit_modules
from .helpers.new_toolkit import install_advice, new_toolkit
from .helpers.nvcc import first_error, others, problem, switch_to, switches

CODE = "nvcc-absent"
EXPLANATION = """\
The build will not find a usable nvcc.

CMake finds the compiler through `CMAKE_CUDA_COMPILER`, `CUDACXX`, `PATH` or `CUDA_PATH`, but not
`/usr/local/cuda` or `CUDA_HOME`. A symlink to nvcc alone, or a copy, does not work, because nvcc locates its
toolkit relative to the path used to run it.

If no toolkit is installed, `probe` reports only a note. To build on such a machine, run
`cudaguard install-toolkit`. If an environment module provides nvcc, the finding names it.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    nvcc_probe = simulation.nvcc_probe
    if not nvcc_probe or nvcc_probe.nvcc_config.is_clang or nvcc_probe.nvcc_config.cmake.vanished:
        return
    config, machine = nvcc_probe.nvcc_config, simulation.machine
    if config.visual_studio:  # its CUDA toolset finds nvcc
        return
    if config.nvcc and nvcc_probe.is_detached:
        yield _detached(simulation, nvcc_probe, config.nvcc)
    if nvcc_probe.toolkit or config.cmake.lookups:  # a project may look for NCCL before CUDA, or without it
        return
    is_there = any(not is_wheels(toolkit) for toolkit in others(simulation, nvcc_probe))
    is_asked_for = bool(simulation.build.directory or config.torch or config.routes) and config.required
    if not (is_there or is_asked_for or simulation.input.is_whole_machine):
        return
    message = "the build will not find nvcc"
    if config.nvcc:
        message = f"there is no working nvcc at {with_link_target(machine, config.nvcc)}"
    is_windows, named = machine.platform.name == "Windows", machine.env.get("CUDA_PATH")
    runtime = [] if is_there or is_windows else machine.fs.glob("/usr/local", "cuda*/lib64/libcudart.so.*")
    cause = "no CUDA toolkit's bin directory is on PATH"
    if config.root and not machine.fs.exists(toolkit_at(machine, config.root).nvcc):
        variable = "CUDA_TOOLKIT_ROOT_DIR" if Route.FIND_CUDA in config.routes else "CUDAToolkit_ROOT"
        cause = f"{variable} is {config.root}, which has no bin/nvcc"
    elif named and not machine.fs.is_dir(machine.absolute(named)):
        cause = f"CUDA_PATH is {named}, which does not exist"
    evidence = [] if config.nvcc else [Evidence("cause", cause)]
    if runtime:
        evidence.append(Evidence("cause", f"{os.path.dirname(runtime[0])} contains only the CUDA runtime"))
    torch_cuda = (
        config.torch.cuda if config.torch else simulation.imports and simulation.imports.built_for("torch")
    )
    if config.torch:
        evidence.append(Evidence("torch", f"{config.torch.version}, built for CUDA {torch_cuda}"))
    way = f"install NVIDIA's CUDA {f'{torch_cuda} ' if torch_cuda else ''}toolkit"
    way += ", and open a new prompt" if is_windows else ", or use a devel container image" * bool(runtime)
    major = numbers(torch_cuda or "")[:1]
    ways = toolkit_modules(machine, lambda x: not major or (x.version or major)[:1] == major)
    if is_there and Route.COMMAND in config.routes and config.nvcc:
        root = others(simulation, nvcc_probe)[0].root
        ways.append(f"if the toolkit's path is set in the build files, change it to {root}")
    # Most people on Windows only run what others have built.
    is_error = (is_there and not is_windows) or is_asked_for or config.nvcc
    has_fix = is_error and own_command()
    yield problem(
        simulation,
        CODE,
        message,
        evidence,
        remedies=[*switches(simulation, nvcc_probe), *(new_toolkit(simulation) if is_error else ())],
        alternatives=ways if is_there else [*ways, *([] if has_fix else install_advice(simulation)), way],
        severity="error" if is_error else "note",
    )


def _detached(simulation: Simulation, probe: NvccProbe, nvcc: str) -> Problem:
    machine = simulation.machine
    if machine.fs.is_link(nvcc):
        target = machine.fs.resolve(nvcc)
        message = f"{nvcc} is a symlink to {target}, and nvcc cannot find its toolkit when run through it"
        remedies = [switch_to(machine, toolkit_around(machine, target), probe.nvcc_config)]
    else:
        message = f"{nvcc} is a copy with no nvcc.profile next to it, so it cannot find its toolkit"
        remedies = [*switches(simulation, probe), *new_toolkit(simulation)]
    return problem(
        simulation,
        CODE,
        message,
        remedies=remedies,
        alternatives=["use the nvcc in the bin directory of a toolkit"],
        symptom=first_error(probe.compile_error),
    )
