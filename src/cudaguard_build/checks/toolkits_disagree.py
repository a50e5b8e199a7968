"""Check for variables that point to different toolkits, or an old nvcc that hides a newer one."""

import itertools
import os
from collections.abc import Iterator

from .. import catalog
from ..edits import UseCompiler
from ..machine.toolkits import is_wheels, toolkit_at
from ..machine.versions import dotted
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.nvcc import others, problem, release
from .helpers.visual_studio import other_toolset

CODE = "toolkits-disagree"
EXPLANATION = """\
`CUDACXX`, `CUDAToolkit_ROOT`, `CUDA_PATH`, `CUDA_HOME` and `PATH` point to different toolkits.

CMake reads `CUDACXX`, `PATH` and `CUDAToolkit_ROOT`, while torch reads `CUDA_HOME`. A distribution's old nvcc
in `/usr/bin` can also hide a newer toolkit. This alone breaks nothing, so it is a note. If it does break a
build, the fix for that error selects a toolkit.

Visual Studio uses its newest CUDA toolset, regardless of the nvcc on `PATH`. Pass `-T cuda=DIRECTORY` to
choose another.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    rules = other_toolset(simulation, CODE), _check_import_libraries(simulation), _check_variables(simulation)
    return itertools.islice(itertools.chain(*rules), 1)


def _check_variables(simulation: Simulation) -> Iterator[Problem]:
    probe, machine = simulation.nvcc_probe, simulation.machine
    if not (simulation.input.is_whole_machine and probe and (used := probe.toolkit) and used.version):
        return
    roots = {name: machine.env.get(name) for name in ("CUDAToolkit_ROOT", "CUDA_PATH", "CUDA_HOME")}
    on_path = machine.which("nvcc")
    roots["PATH"] = on_path and os.path.dirname(os.path.dirname(on_path))
    named = {name: toolkit_at(machine, machine.absolute(root)) for name, root in roots.items() if root}
    evidence = [
        Evidence(name, f"{toolkit.root} ({release(toolkit)})")
        for name, toolkit in named.items()
        if toolkit.version not in (None, used.version)
    ]
    newer = [x for x in others(simulation, probe) if not is_wheels(x) and (x.version or ()) > used.version]
    evidence += [Evidence("newer", f"{each.nvcc} ({release(each)})") for each in newer[:1]]
    if evidence:
        message = f"the build will use {used.nvcc} ({release(used)}), not {evidence[0].text}"
        yield Problem(Finding(CODE, "note", "compile", message, tuple(evidence)))


def _check_import_libraries(simulation: Simulation) -> Iterator[Problem]:
    nvcc = simulation.build.compiler
    for target in simulation.build.dll_targets:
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
