"""A trial source that nvcc does not compile, for a reason that no other check knows."""

from collections.abc import Iterator

from ..simulate.result import Simulation
from . import glibc_clash, host_compiler, parts_mismatch, toolkit_incomplete
from .helpers.nvcc import fault, first_error, switches
from .helpers.protocol import Fault

CODE = "compile-failed"
EXPLANATION = """\
nvcc does not compile a source that holds one empty kernel, and the guard does not know the cause.

The finding gives nvcc's first error. A flag in CUDAFLAGS or CMAKE_CUDA_FLAGS, or a missing part of the
toolkit such as nvvm or the crt headers, is the usual reason.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    nvcc_probe = simulation.nvcc_probe
    if (
        not nvcc_probe
        or not nvcc_probe.compile_error
        or nvcc_probe.is_lone_symlink
        or any(toolkit_incomplete.find(simulation))
    ):
        return
    if not any(
        check.search(nvcc_probe.compile_error)
        for check in (glibc_clash.ERROR_PATTERN, host_compiler.ERROR_PATTERN, parts_mismatch.ERROR_PATTERN)
    ):
        message = f"nvcc cannot compile an empty kernel: {first_error(nvcc_probe.compile_error)}"
        yield fault(simulation, CODE, message, remedies=switches(simulation, nvcc_probe))
