"""Check that CMake supports the CUDA features that the build requests."""

from collections.abc import Iterator

from ..architectures import covering
from ..edits import SetArchitectures, SetOption
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.nvcc import problem

CODE = "cmake-too-old"
EXPLANATION = """\
CMake is too old for the requested CUDA architecture, language standard or library.

The `all` and `all-major` architectures require CMake 3.23, and `native` requires 3.24. Older releases pass
the word to nvcc as a number. C++20 requires CMake 3.25.2, and `FindCUDAToolkit` only defines targets for
libraries that it knows.

The fix lists the architectures explicitly, or supplies the C++20 option if CUDA is enabled before the
standard is set. `pip install cmake` installs a current CMake without root.
"""
_UPGRADE = "upgrade CMake (for example, `pip install --upgrade cmake`) and use a new build directory"


def find(simulation: Simulation) -> Iterator[Problem]:
    probe = simulation.nvcc_probe
    if not probe or not probe.toolkit or not (limit := probe.nvcc_config.cmake.limit):
        return
    if limit.word.startswith("CUDA::"):
        message = f"CMake {limit.version} has no target {limit.word}, although the toolkit has that library"
        yield problem(simulation, CODE, message, alternatives=[_UPGRADE])
        return
    if not limit.word.isdigit():
        numbers = (simulation.gpus() if limit.word == "native" else probe.supported) or ()
        if numbers:  # arch-native explains a machine with no GPU
            message = f"CMake {limit.version} does not support the architecture `{limit.word}`"
            remedy = (SetArchitectures(covering(set(numbers))),)
            yield problem(simulation, CODE, message, remedies=[remedy], alternatives=[_UPGRADE])
        return
    options = (f"CMAKE_CUDA{limit.word}_{kind}_COMPILE_OPTION" for kind in ("STANDARD", "EXTENSION"))
    yield problem(
        simulation,
        CODE,
        f"CMake {limit.version} does not know this nvcc's option for C++{limit.word}",
        remedies=[tuple(SetOption(each, f"-std=c++{limit.word}") for each in options)],
        alternatives=[_UPGRADE],
        symptom=f'requires the language dialect "CUDA{limit.word}"',
    )
