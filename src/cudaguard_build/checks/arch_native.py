"""`native` on a machine with no GPU."""

from collections.abc import Iterator

from ..architectures import Code
from ..edits import SetArchitectures
from ..simulate.result import Survey
from .helpers.nvcc import fault
from .helpers.protocol import Fault

CODE = "arch-native"
EXPLANATION = """\
The build asks for the architecture `native`, and this machine has no GPU to take it from.

Older releases of CMake refuse that. Newer ones build for nvcc's default, which may not suit the GPU that the
result is meant for; that is a warning. The fix names the architectures of `target-arch`, or else the first of
each generation that nvcc supports.
"""


def find(survey: Survey) -> Iterator[Fault]:
    examined = survey.examined
    if not examined or not examined.setup.native or not examined.toolkit or examined.gpus != ():
        return
    generations = {number // 10: number for number in reversed(examined.supported)}
    numbers = sorted(survey.settings.target_arch or generations.values())
    codes = (*map(Code, numbers), *(Code(number, is_ptx=True) for number in numbers[-1:]))
    is_refused = examined.setup.native == "refused"
    outcome = "CMake refuses it" if is_refused else "nvcc will guess one"
    yield fault(
        survey,
        CODE,
        f"the architecture is `native`, and with no GPU here {outcome}",
        remedies=[(SetArchitectures(codes),)] if codes else [],
        alternatives=["name the architecture of the GPU that will run this"],
        severity="error" if is_refused else "warning",
    )
