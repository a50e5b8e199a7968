"""Tries the headers of a torch extension with the compilers and flags that torch would use."""

import os
from collections.abc import Sequence

from .. import cuda_headers
from ..local_files import temporary_dir
from .machine import Machine
from .nvcc_config import ExtensionHeaders, TorchBuild
from .toolkit import Toolkit

PYTHON_HEADER = "Python.h"


def missing_headers(
    machine: Machine, torch: TorchBuild, toolkit: Toolkit, headers: ExtensionHeaders
) -> list[str]:
    """Return the toolkit's and Python's headers that the preprocessor does not find."""
    # Only nvcc adds the toolkit's own directories, which need not be CUDA_HOME/include.
    of_nvcc = [each for directory in toolkit.include_dirs for each in (directory, f"{directory}/cccl")]
    missing = _unfound(machine, torch, headers.of_cxx, ()) + _unfound(
        machine, torch, headers.of_cuda, of_nvcc
    )
    return [
        each
        for each in dict.fromkeys(missing)
        if (each == PYTHON_HEADER and torch.knows_python) or is_toolkit_header(each)
    ]


def is_toolkit_header(header: str) -> bool:
    package = cuda_headers.package_of(header)
    return package not in ("", cuda_headers.SAMPLES) and not cuda_headers.is_of_an_add_on(header)


def _unfound(machine: Machine, torch: TorchBuild, headers: Sequence[str], more: Sequence[str]) -> list[str]:
    if not headers:
        return []
    with temporary_dir() as scratch:
        with open(f"{scratch}/trial.cpp", "w", errors="surrogateescape") as source:
            source.write("".join(f"#include <{each}>\n" for each in headers))
        directories = [f"-I{each}" for each in (*torch.include_dirs, *more)]
        # -MG lists a missing header under its bare name, and goes on to the next.
        done = machine.run([*torch.compiler, torch.standard, *directories, "-M", "-MG", source.name])
    return [each for each in done.stdout.split() if not os.path.isabs(each)]
