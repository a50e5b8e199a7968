"""Report trial link failures that the linker model does not predict."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from .. import catalog
from ..credentials import quotation
from ..edits import COMPILE_AS_PIC, AddLibrary, AddLinkDir, Remedy, UseHostCompiler
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.trial_result import LinkFailure
from . import sysroot_mixed, toolkit_incomplete
from .helpers.culprits import short, trace
from .helpers.evidence import listed
from .helpers.nvcc import first_error, problem, switches

CODE = "link-failed"
EXPLANATION = """\
A link command fails for a reason outside the project's code.

cudaguard runs the real link on the objects from its trial build. Common causes are `-static` with a shared
library, a non-PIC static library inside a shared one, an unlinked CUDA library (static cuBLAS also needs
cuBLASLt), `-flto` on CUDA sources, and a host compiler with a newer C or C++ library than the linking
compiler.

This is only a warning if the failure depends on placeholder code that cudaguard substituted for the
project's.
"""


class _Cause(NamedTuple):
    text: str
    evidence: list[Evidence]
    remedies: list[Remedy]
    way: str


def find(simulation: Simulation) -> Iterator[Problem]:
    probe = simulation.nvcc_probe
    if probe and probe.link_error and not any(toolkit_incomplete.find(simulation)):
        message = f"nvcc cannot link an empty program: {first_error(probe.link_error)}"
        yield problem(simulation, CODE, message, remedies=switches(simulation, probe), stage="link")
    failures = simulation.trial.link_failures if simulation.trial else []
    for failure in failures if failures and not any(sysroot_mixed.find(simulation)) else ():
        name, cause = failure.target.name, _cause(simulation, failure)
        finding = Finding(
            CODE,
            "error",
            "link",
            f"{name} {'may' if failure.doubt else 'will'} not link: {cause.text}",
            (*cause.evidence, *([Evidence("but", failure.doubt)] if failure.doubt else [])),
            symptom=re.sub(r"^\S*ld[\w.]*: ", "", first_error(failure.output)),
            alternatives=(cause.way,) if cause.way else (),
            targets=(name, *failure.target.alike),
        )
        yield Problem(finding, tuple(cause.remedies), is_doubtful=bool(failure.doubt))


def _cause(simulation: Simulation, failure: LinkFailure) -> _Cause:
    if command := failure.not_pic:
        name = command.owner if simulation.build.origins else short(command.sources[0], simulation)
        return _Cause(
            f"it is a shared library, but {name} is compiled without -fPIC",
            [],
            [(COMPILE_AS_PIC,)],
            f"set the POSITION_INDEPENDENT_CODE property on {command.owner}"
            if simulation.build.origins
            else "add -Xcompiler -fPIC to nvcc's flags",
        )
    if failure.provider:
        return _undefined_symbols_cause(simulation, failure)
    if failure.symbols and not failure.culprit:
        text = f"CUDA's headers call {listed(failure.symbols)}, which no linked library defines"
        return _Cause(text, [], [], "use libraries and stubs from the same toolkit as the headers")
    if not (culprit := failure.culprit):
        if failure.is_of_device:
            nvcc = Evidence("nvcc", failure.target.device_link[0])
            way = "use libraries from the same toolkit as nvcc"
            return _Cause("its device link step fails", [nvcc], [], way)
        return _Cause("its link command fails", [Evidence("linked by", failure.target.compiler[0])], [], "")
    flag = quotation(culprit.name, 200)
    evidence, remedies = trace(simulation, culprit, failure.target.name)
    if failure.symbols:
        way = f"set the CUDA_SEPARABLE_COMPILATION property instead of passing {flag}"
        way = way if simulation.build.origins else "link with nvcc, or add an `nvcc -dlink` step"
        return _Cause(f"it is compiled with {flag} but has no device link step", evidence, [], way)
    if "fatbinData" in failure.output:
        text = f"link-time optimization ({flag}) cannot merge two objects from nvcc"
        return _Cause(text, evidence, remedies, "compile the CUDA sources with -Xcompiler=-fno-lto")
    step = "its device link step" if failure.is_of_device else "the command"
    return _Cause(f"{step} fails with the flag {flag}", evidence, remedies, f"remove or change {flag}")


def _undefined_symbols_cause(simulation: Simulation, failure: LinkFailure) -> _Cause:
    target, provider = failure.target, os.path.normpath(failure.provider)
    library, user = os.path.basename(provider), short(failure.needed_by, simulation) or "its code"
    evidence = [Evidence("undefined", listed(failure.symbols)), Evidence("defined in", provider)]
    inputs = simulation.planned[target.name].linked.inputs
    paths = (each.archive or (each.library and each.library.path) for each in inputs)
    linked = next((x for x in paths if x and catalog.stem(x) == catalog.stem(provider)), None)
    resolve = simulation.machine.fs.resolve
    if not linked or os.path.dirname(resolve(linked)) == os.path.dirname(resolve(provider)):
        return _Cause(
            f"{user} needs {library}, which is {'listed too early' if linked else 'not'} on the link line",
            evidence,
            [(AddLibrary(target.kind, provider, keep=False, is_last=True),)],
            f"link {target.name} with {library}, listed after the code that needs it",
        )
    evidence.append(Evidence("linked with", os.path.normpath(linked)))
    if catalog.is_cuda_library(provider):
        text = f"the linker uses an older {os.path.basename(linked)} than {user} was compiled for"
        remedy = (AddLinkDir(target.kind, os.path.dirname(provider)),)
        return _Cause(text, evidence, [remedy], "use libraries from the same toolkit as the headers")
    # CMake links a target that has only CUDA sources with nvcc's host compiler.
    other = simulation.machine.which("g++") if target.language == "CUDA" else target.compiler[0]
    family = "libstdc++" if "++" in library else "glibc"
    return _Cause(
        f"{user} needs a newer {family} than {target.compiler[0]} provides",
        evidence,
        [(UseHostCompiler(other),)] if other else [],
        "use the same compiler for CXX and as nvcc's host compiler",
    )
