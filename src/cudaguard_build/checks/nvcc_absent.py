"""A machine on which a build would find no nvcc."""

from collections.abc import Iterator

from ..facts.survey import Survey
from ..report import Finding
from .fault import Fault

CODE = "nvcc-absent"
EXPLANATION = """\
A build would find no nvcc: none is named by CUDACXX, on PATH, or under CUDA_PATH.

A machine that only runs CUDA programs needs none, so this is a note. To build without a system toolkit,
install NVIDIA's pip wheels and run `cudaguard link-toolkit`.
"""


def find(survey: Survey) -> Iterator[Fault]:
    scene = survey.scene
    if scene.is_whole_machine and not scene.compiler:
        ways = tuple(f"set CUDACXX to {toolkit.nvcc}" for toolkit in scene.toolkits[:1])
        message = "a build would find no nvcc, so no toolkit was judged"
        yield Fault(Finding(CODE, "note", "compile", message, alternatives=ways))
