"""A GPU on which nothing in the build runs."""

from collections.abc import Iterator

from ..architectures import Code, as_cmake_list
from ..edits import SetArchitectures
from ..simulate.result import Survey
from .helpers.nvcc import fault
from .helpers.protocol import Fault

CODE = "arch-uncovered"
EXPLANATION = """\
Nothing in the build runs on this machine's GPU, or on one that `target-arch` names.

Machine code runs on its own generation, from its minor upward. PTX runs on anything newer, unless it is of an
`a` or `f` form. Where neither fits, the first kernel fails with error 209. The fix adds that GPU.
"""


def find(survey: Survey) -> Iterator[Fault]:
    examined = survey.examined
    if not examined or not examined.setup.codes or examined.setup.native:
        return
    codes = tuple(dict.fromkeys(code for code, _ in examined.setup.codes))
    if left_out := [gpu for gpu in survey.gpus() or () if not any(code.runs_on(gpu) for code in codes)]:
        yield fault(
            survey,
            CODE,
            f"nothing in this build ({as_cmake_list(codes)}) runs on a GPU of architecture {left_out[0]}",
            remedies=[(SetArchitectures((*codes, *map(Code, left_out))),)],
            symptom="no kernel image is available for execution on the device (error 209)",
            severity="warning",
        )
