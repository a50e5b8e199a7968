"""Report packages that compile kernels on first use and lack a toolkit component to do so."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ..architectures import as_torch_list
from ..edits import (
    ChangePackage,
    InstallToolkit,
    PrependPathEntry,
    Remedy,
    SetArchitectures,
    SetVariable,
    UseCompiler,
    UseHostCompiler,
)
from ..errors import CannotCheck
from ..machine.host_compiler import c_compiler_of
from ..report import Finding
from ..simulate.interpreter import JIT_TOOLKIT, KernelBuild
from ..simulate.outcome import Effect
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from . import (
    arch_unsupported,
    compile_failed,
    glibc_clash,
    host_compiler,
    nvcc_absent,
    parts_mismatch,
    toolkit_incomplete,
)

CODE = JIT_TOOLKIT
EXPLANATION = """\
A package compiles kernels on first use, but its toolchain will not work.

FlashInfer, DeepSpeed and packages that use torch's extension loader, such as gsplat and exllamav2, look for
nvcc in `CUDA_HOME`, `CUDA_PATH`, `PATH` or `/usr/local/cuda`, not in NVIDIA's wheels. They get the checks of
an extension build, and nvcc must support the GPU. This is a note if only one of the package's functions
compiles.

CuPy needs the CUDA headers alongside NVRTC. It uses the newest NVRTC available, even from another major
version; that works, and is only a note.
"""
_CHECKS_OF_A_BUILD = (
    nvcc_absent,
    parts_mismatch,
    toolkit_incomplete,
    host_compiler,
    glibc_clash,
    compile_failed,
    arch_unsupported,
)


def find(simulation: Simulation) -> Iterator[Problem]:
    yield from simulation.reported(CODE)
    for package, build, own in simulation.kernel_builds:
        with suppress(CannotCheck):  # the package is listed as skipped
            if cause := next((x for check in _CHECKS_OF_A_BUILD for x in check.find(own)), None):
                yield _for_package(package, build, cause)
        config = own.input.nvcc_config
        if build.needs_nvcc_on_path and config and config.nvcc and not simulation.machine.which("nvcc"):
            finding = Finding(CODE, "error", "load", "it runs nvcc by name, and nvcc is not on PATH")
            on_path = PrependPathEntry("PATH", os.path.dirname(config.nvcc))
            yield _for_package(package, build, Problem(finding, ((on_path,),)))
        if build.uses_torch_loader and not _has_ninja(simulation):
            finding = Finding(CODE, "error", "load", "ninja is not installed", symptom="Ninja is required")
            yield _for_package(package, build, Problem(finding, ((ChangePackage("ninja", "*"),),)))


def _has_ninja(simulation: Simulation) -> bool:
    return bool(
        simulation.machine.which("ninja") or (simulation.imports and "ninja" in simulation.imports.packages)
    )


def _for_package(package: str, build: KernelBuild, cause: Problem) -> Problem:
    """Return a build's problem as that of the package which runs the build."""
    verb = "may" if cause.is_doubtful or build.is_optional else "will"
    finding = replace(
        cause.finding,
        code=CODE,
        stage="load",
        message=f"{package} {verb} fail when it first compiles a kernel: {cause.finding.message}",
        packages=(package,),
    )
    remedies = () if build.is_optional else tuple(filter(None, map(_as_variables, cause.remedies)))
    effect = Effect.PARTLY if cause.is_doubtful else build.effect
    return Problem(finding, remedies, effect=effect, is_optional=build.is_optional)


def _as_variables(remedy: Remedy) -> Remedy:
    """Return a remedy in terms of the variables that torch reads, or nothing if it has no such form."""
    edits: Remedy = ()
    for edit in remedy:
        match edit:
            case UseCompiler():
                edits += SetVariable("CUDA_HOME", edit.root), PrependPathEntry("PATH", f"{edit.root}/bin")
            case UseHostCompiler():
                edits += SetVariable("CC", c_compiler_of(edit.path)), SetVariable("CXX", edit.path)
            case SetArchitectures():
                edits += (SetVariable("TORCH_CUDA_ARCH_LIST", as_torch_list(edit.architectures)),)
            case InstallToolkit() | PrependPathEntry() | SetVariable() | ChangePackage():
                edits += (edit,)
            case _:
                return ()
    return tuple(dict.fromkeys(edits))
