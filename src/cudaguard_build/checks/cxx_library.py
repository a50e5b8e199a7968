"""Check that nvcc's host compiler has no newer libstdc++ than the compiler that links."""

from collections.abc import Iterator

from ..edits import UseHostCompiler
from ..machine.versions import dotted
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "cxx-library"
EXPLANATION = """\
nvcc's host compiler has a newer libstdc++ than the compiler that links the program.

conda's g++ ships its own libstdc++, so CUDA sources may need symbols that the system's copy lacks. With g++
13 or later, including `<iostream>` is enough. The program then fails to link or start.

This is a warning because it depends on the code. A trial build of all that code supersedes it.

The fix makes the linking compiler nvcc's host compiler, if nvcc supports it.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    config, machine = simulation.input.nvcc_config, simulation.machine
    if not (config and config.host_compiler and (host_compiler := machine.which(config.host_compiler))):
        return
    if _is_settled(simulation):
        return
    linked_by = {x.target.compiler[0]: x.target.name for x in simulation.planned.values() if x.has_cuda}
    for compiler, name in linked_by.items():
        if machine.fs.resolve(compiler) == machine.fs.resolve(host_compiler):
            continue
        offered, own = simulation.compiler(compiler).library_version, simulation.compiler(host_compiler)
        if not offered or offered >= own.library_version:
            continue
        # conda pairs an old g++ with the latest libstdc++, and only the headers decide what code can need.
        needed = own.headers_version or own.library_version
        if offered < needed:
            way = "set CXX to nvcc's host compiler and CC to the matching gcc, in a new build directory"
            finding = Finding(
                CODE,
                "warning",
                "link",
                f"{name} may not link or start: nvcc's host compiler has a newer libstdc++ than {compiler}",
                (
                    Evidence("compiled by", f"{host_compiler} (GLIBCXX_{dotted(needed)})"),
                    Evidence("linked by", f"{compiler} (GLIBCXX_{dotted(offered)})"),
                ),
                alternatives=(way,),
                targets=(name,),
            )
            yield Problem(finding, ((UseHostCompiler(compiler),),))
            return


def _is_settled(simulation: Simulation) -> bool:
    """Return whether the trial build covered all the CUDA code or found a link failure."""
    trial = simulation.trial
    targets = (each.target for each in simulation.planned.values())
    with_cuda = [each.name for each in targets if any(x.language == "CUDA" for x in each.sources)]
    return bool(trial and (trial.link_failures or (with_cuda and trial.calls.keys() >= set(with_cuda))))
