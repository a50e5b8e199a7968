"""A trial source that nvcc does not compile, for a reason that no other check knows."""

from collections.abc import Iterator

from ..simulate.result import Survey
from . import glibc_clash, host_compiler, parts_mismatch, toolkit_incomplete
from .helpers.nvcc import fault, first_error, switches
from .helpers.protocol import Fault

CODE = "compile-failed"
EXPLANATION = """\
nvcc does not compile a source that holds one empty kernel, and the guard does not know the cause.

The finding gives nvcc's first error. A flag in CUDAFLAGS or CMAKE_CUDA_FLAGS, or a missing part of the
toolkit such as nvvm or the crt headers, is the usual reason.
"""


def find(survey: Survey) -> Iterator[Fault]:
    examined = survey.examined
    if (
        not examined
        or not examined.complaint
        or examined.is_lone_symlink
        or any(toolkit_incomplete.find(survey))
    ):
        return
    if not any(
        check.search(examined.complaint)
        for check in (glibc_clash.IS_MINE, host_compiler.IS_MINE, parts_mismatch.IS_MINE)
    ):
        message = f"nvcc cannot compile an empty kernel: {first_error(examined.complaint)}"
        yield fault(survey, CODE, message, remedies=switches(survey, examined))
