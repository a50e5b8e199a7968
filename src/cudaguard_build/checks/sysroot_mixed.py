"""Check whether the system linker is given the C library from another compiler's sysroot."""

import os
from collections.abc import Iterator

from ..edits import AddLinkDir, Remedy, UseHostCompiler
from ..platforms.linux.link_inputs import Resolved
from ..report import Evidence, Finding
from ..simulate.link_plan import PlannedTarget
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed

CODE = "sysroot-mixed"
EXPLANATION = """\
The linker uses another compiler's C library, whose linker scripts refer to missing files.

conda's `g++` has a sysroot with its own `libc.so` and `libm.so`. When it is nvcc's host compiler, CMake adds
those directories to every link with CUDA code, even if the system's C++ compiler runs it. The system linker
resolves the scripts' paths outside the sysroot and fails.

To fix it, put the system's library directory first, or use the system's compiler as the host compiler if nvcc
supports it. Setting `CC` and `CXX` to conda's compilers also works.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    broken = [
        (planned, found)
        for planned in simulation.planned.values()
        for found in planned.linked.inputs
        if planned.has_cuda and _is_missing_from_a_sysroot(found)
    ]
    if not broken:
        return
    planned, found = min(broken, key=lambda pair: bool(pair[0].doubt))
    target, script = planned.target, found.script or ""
    config = simulation.input.nvcc_config
    host_compiler = config and config.host_compiler
    names = list(dict.fromkeys(name for each, _ in broken for name in (each.target.name, *each.target.alike)))
    evidence = [
        Evidence("linked by", target.compiler[0]),
        Evidence("linker script", f"{os.path.normpath(script)}, which refers to {found.item.name}"),
    ]
    if host_compiler:
        cause = f"CMake adds the link directories of nvcc's host compiler, {host_compiler}"
        evidence.append(Evidence("cause", cause))
    if others := [name for name in names if name != target.name]:
        evidence.append(Evidence("also affects", listed(others)))
    is_certain = not planned.doubt and not simulation.input.is_whole_machine
    way = "set CXX to the g++ that owns the sysroot and CC to its gcc, and use a new build directory"
    finding = Finding(
        CODE,
        "error",
        "link",
        f"{target.name} {'will' if is_certain else 'may'} not link: ld uses the C library from another"
        " compiler's sysroot",
        (*evidence, *([Evidence("but", planned.doubt)] if planned.doubt else [])),
        symptom=f"cannot find {found.item.name}",
        alternatives=(way,),
        targets=tuple(names),
    )
    remedies = tuple(_remedies(simulation, [each for each, _ in broken]))
    yield Problem(finding, remedies, len(names), is_doubtful=not is_certain)


def _is_missing_from_a_sysroot(found: Resolved) -> bool:
    is_missing = not (found.library or found.archive or found.obstacle or found.item.searched)
    return is_missing and "/sysroot/" in (found.script or "")


def _remedies(simulation: Simulation, broken: list[PlannedTarget]) -> Iterator[Remedy]:
    first, fs = broken[0], simulation.machine.fs
    kinds = dict.fromkeys(each.target.kind for each in broken)
    # The flag goes to all targets of a kind. A program that conda links needs conda's C library.
    is_safe = "program" not in kinds or not any(
        each.target.kind == "program" and each.linker.sysroot != first.linker.sysroot
        for each in simulation.planned.values()
    )
    own = (x for x in first.line.directories if "/sysroot/" not in x and fs.exists(f"{x}/libc.so"))
    if is_safe and (directory := next(own, None)):
        yield tuple(AddLinkDir(kind, fs.resolve(directory)) for kind in kinds)
    if simulation.input.nvcc_config:
        yield (UseHostCompiler(first.target.compiler[0]),)
