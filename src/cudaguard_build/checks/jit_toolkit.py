"""Report packages that compile kernels on first use and lack a toolkit component to do so."""

from collections.abc import Iterator

from ..simulate.nvcc_on_first_use import JIT_TOOLKIT
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = JIT_TOOLKIT
EXPLANATION = """\
A package compiles kernels on first use, but will not find nvcc or the CUDA headers.

FlashInfer and DeepSpeed look for nvcc in `CUDA_HOME`, `CUDA_PATH`, `PATH` or `/usr/local/cuda`, not in
NVIDIA's wheels. DeepSpeed requires the same CUDA major version as torch.

CuPy needs the CUDA headers alongside NVRTC. It uses the newest NVRTC available, even from another major
version; that works, and is only a note.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    return simulation.reported(CODE)
