"""Check that nvcc, nvvm, ptxas, CCCL and the runtime headers come from one release."""

import re
from collections.abc import Iterator

from ..edits import Remedy
from ..machine.file_owners import owner_of
from ..machine.machine import Machine
from ..machine.toolkit import Toolkit
from ..machine.versions import dotted, headers_version, numbers
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import described, with_link_target
from .helpers.new_toolkit import new_toolkit
from .helpers.nvcc import first_error, problem, release, switches

CODE = "parts-mismatch"
EXPLANATION = """\
The toolkit's components (nvcc, nvvm, ptxas, CCCL and the runtime headers) come from different releases.

NVIDIA's wheels do not pin each other, so one can be upgraded alone. A newer nvvm generates PTX that an older
ptxas rejects. CCCL (CUB, Thrust) rejects an nvcc whose minor version differs from that of the runtime
headers.

To fix it, install one version of all components through the `cuda-toolkit` package. With torch, nvcc must
match torch's CUDA major version.
"""
ERROR_PATTERN = re.compile(r"Unsupported \.version|Unsupported PTX version")
_CCCL_CHECK = "cccl/cuda/std/__cccl/cuda_toolkit.h"


def find(simulation: Simulation) -> Iterator[Problem]:
    nvcc_probe, machine = simulation.nvcc_probe, simulation.machine
    if not nvcc_probe or not (toolkit := nvcc_probe.toolkit) or not toolkit.version:
        return

    def remedies() -> list[Remedy]:
        return [*switches(simulation, nvcc_probe), *new_toolkit(simulation)]

    directory = next(iter(toolkit.include_dirs), "")
    headers = headers_version(machine, directory)
    torch = nvcc_probe.nvcc_config.torch
    if torch and not torch.takes_any_major and numbers(torch.cuda)[:1] != toolkit.version[:1]:
        message = (
            f"torch {torch.version} was built for CUDA {torch.cuda}, but nvcc is from {release(toolkit)}"
        )
        symptom = "The detected CUDA version mismatches the version that was used to compile PyTorch"
        way = f"install CUDA {torch.cuda} and set CUDA_HOME to its directory"
        yield problem(simulation, CODE, message, remedies=remedies(), symptom=symptom, alternatives=[way])
    elif ERROR_PATTERN.search(simulation.compile_error):
        paths = {"nvvm": f"{toolkit.root}/nvvm/bin/cicc", "ptxas": f"{toolkit.root}/bin/ptxas"}
        yield problem(
            simulation,
            CODE,
            "nothing will compile: nvvm is newer than ptxas, which rejects its PTX",
            [Evidence(x, described(machine, y, with_link_target(machine, y))) for x, y in paths.items()],
            remedies=remedies(),
            alternatives=[_reinstall(machine, toolkit, "nvvm")],
            symptom=first_error(simulation.compile_error).rpartition(" : ")[2],
        )
    elif (
        headers
        and headers != toolkit.version
        and "are incompatible" in machine.fs.read_text(f"{directory}/{_CCCL_CHECK}")
    ):
        is_certain = nvcc_probe.nvcc_config.uses_cccl or "are incompatible" in simulation.compile_error
        yield problem(
            simulation,
            CODE,
            f"CCCL will refuse to compile: nvcc is from {release(toolkit)}, "
            f"but its headers are from CUDA {dotted(headers)}",
            [Evidence("headers", directory)],
            remedies=remedies(),
            alternatives=[_reinstall(machine, toolkit, "cudart,cccl")],
            symptom="CUDA compiler and CUDA toolkit headers are incompatible",
            severity="error" if is_certain else "warning",
        )


def _reinstall(machine: Machine, toolkit: Toolkit, extras: str) -> str:
    owner = owner_of(machine, toolkit.nvcc)
    if owner and owner.manager == "pip":
        return f"pip install 'cuda-toolkit[nvcc,{extras}]=={dotted(toolkit.version)}.*'"
    return f"reinstall all components of {release(toolkit)}"
