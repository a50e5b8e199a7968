"""A build that will find no nvcc, or one that has lost its toolkit."""

import glob
import os
from collections.abc import Iterator

from ..edits import UseCompiler
from ..report import Evidence
from ..simulate.result import Survey
from ..system.toolkit import is_wheels
from .helpers.nvcc import fault, others, switches
from .helpers.protocol import Fault

CODE = "nvcc-absent"
EXPLANATION = """\
A build will find no nvcc that it can use.

CMake takes the compiler from CMAKE_CUDA_COMPILER, CUDACXX, PATH or CUDA_PATH. It does not look in
/usr/local/cuda or CUDA_HOME. A lone symlink to nvcc does not do either: nvcc looks for its toolkit beside
the path that it was called by. On a machine with no toolkit at all, `probe` makes this a note. To build
there, install NVIDIA's pip wheels and run `cudaguard link-toolkit`.
"""


def find(survey: Survey) -> Iterator[Fault]:
    examined = survey.examined
    if not examined or examined.setup.is_clang or examined.setup.vanished:
        return
    setup = examined.setup
    if setup.nvcc and examined.is_lone_symlink:
        real = os.path.realpath(setup.nvcc)
        message = f"{setup.nvcc} is a lone symlink, and nvcc called by it cannot find its toolkit"
        remedy = (UseCompiler(real, os.path.dirname(os.path.dirname(real))),)
        yield fault(
            survey, CODE, message, remedies=[remedy], symptom="cuda_runtime.h: No such file or directory"
        )
    if examined.toolkit:
        return
    is_there = any(not is_wheels(toolkit) for toolkit in others(survey, examined))
    is_asked_for = bool(survey.scene.build_folder or setup.torch) and setup.required
    if not (is_there or is_asked_for or survey.scene.is_whole_machine):
        return
    message = f"there is no working nvcc at {setup.nvcc}" if setup.nvcc else "a build will find no nvcc"
    pattern = glob.escape(survey.scene.host.system("/usr/local")) + "/cuda*/lib64/libcudart.so.*"
    runtime = [] if is_there else sorted(glob.glob(pattern))[:1]
    evidence = (
        [Evidence("cause", "no toolkit's bin folder is on PATH")] if is_there and not setup.nvcc else []
    )
    evidence += [
        Evidence("cause", f"{os.path.dirname(path)} has only CUDA's run-time part") for path in runtime
    ]
    way = (
        "install the toolkit, or start from a devel image" if runtime else "install cudaguard-build[toolkit]"
    )
    yield fault(
        survey,
        CODE,
        message,
        evidence,
        remedies=switches(survey, examined),
        alternatives=() if is_there else [f"{way}{'' if runtime else ', and run `cudaguard link-toolkit`'}"],
        severity="error" if is_there or is_asked_for or setup.nvcc else "note",
    )
