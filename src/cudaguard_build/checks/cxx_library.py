"""A host compiler whose C++ library is newer than that of the compiler that links."""

import os
import re
from collections.abc import Iterator

from ..edits import UseHostCompiler
from ..formats.elf.binary import Binary
from ..machine.versions import Version, dotted, numbers
from ..report import Evidence, Finding
from ..simulate.result import Simulation
from .helpers.protocol import Problem

CODE = "cxx-library"
EXPLANATION = """\
nvcc's host compiler has a newer libstdc++ than the compiler that links the program.

conda's g++ ships its own libstdc++, so CUDA sources may need symbols that the system's copy lacks. With g++
13 or later, including `<iostream>` is enough. The program then fails to link or start.

This is a warning because it depends on the code. A trial build of all that code supersedes it.

The fix makes the linking compiler nvcc's host compiler, if nvcc supports it.
"""

# The newest GLIBCXX_3.4.N of each GCC release, from "ABI Policy and Guidelines" in the libstdc++ manual.
_NEWEST_OF_RELEASE = {7: 24, 8: 25, 9: 28, 10: 28, 11: 29, 12: 30, 13: 32, 14: 33, 15: 34}


def find(simulation: Simulation) -> Iterator[Problem]:
    config, machine = simulation.input.nvcc_config, simulation.input.machine
    if not (config and config.host_compiler and (host_compiler := machine.which(config.host_compiler))):
        return
    if _is_settled(simulation):
        return
    linked_by = {
        each.target.compiler[0]: each.target.name for each in simulation.planned.values() if each.has_cuda
    }
    for compiler, name in linked_by.items():
        if os.path.realpath(compiler) == os.path.realpath(host_compiler):
            continue
        offered = _newest_version(simulation, compiler)
        if not offered or offered >= _newest_version(simulation, host_compiler):
            continue
        # conda pairs an old g++ with the latest libstdc++, and only the headers decide what code can need.
        needed = _version_of_headers(simulation, host_compiler) or _newest_version(simulation, host_compiler)
        if offered < needed:
            finding = Finding(
                CODE,
                "warning",
                "link",
                f"{name} may not link or start: nvcc's host compiler has a newer libstdc++ than {compiler}",
                (
                    Evidence("compiled by", f"{host_compiler} (GLIBCXX_{dotted(needed)})"),
                    Evidence("linked by", f"{compiler} (GLIBCXX_{dotted(offered)})"),
                ),
                alternatives=(
                    "set CXX to nvcc's host compiler and CC to the matching gcc, in a new build directory",
                ),
                targets=(name,),
            )
            yield Problem(finding, ((UseHostCompiler(compiler),),))
            return


def _is_settled(simulation: Simulation) -> bool:
    """Return whether the trial has shown what all the CUDA code needs, or a link that fails."""
    trial = simulation.trial
    targets = (each.target for each in simulation.planned.values())
    with_cuda = [each.name for each in targets if any(x.language == "CUDA" for x in each.sources)]
    return bool(trial and (trial.link_failures or (with_cuda and trial.calls.keys() >= set(with_cuda))))


def _newest_version(simulation: Simulation, compiler: str) -> Version:
    """Return the newest GLIBCXX version of a compiler's libstdc++, or nothing where that is no library."""
    path = simulation.input.machine.run([compiler, "-print-file-name=libstdc++.so"]).stdout.strip()
    library = simulation.disk.read(path) if os.path.isabs(path) else None
    names = library.versions if isinstance(library, Binary) else ()
    return max((numbers(x.removeprefix("GLIBCXX_")) for x in names if x.startswith("GLIBCXX_3")), default=())


def _version_of_headers(simulation: Simulation, compiler: str) -> Version:
    """Return the newest GLIBCXX version that a compiler's headers use, or nothing for an unknown release."""
    macros = simulation.input.machine.run([compiler, "-xc++", "-E", "-dM", "-include", "cstddef", os.devnull])
    release = re.search(r"_GLIBCXX_RELEASE (\d+)", macros.stdout)
    newest = release and _NEWEST_OF_RELEASE.get(int(release[1]))
    return (3, 4, newest) if newest else ()
