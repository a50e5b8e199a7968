"""Tries the headers of a torch extension with the compilers and flags that torch would use."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from .. import cuda_headers
from ..local_files import temporary_dir
from .machine import Machine
from .nvcc_config import ExtensionHeaders, TorchBuild
from .runner import Output
from .toolkit import Toolkit

PYTHON_HEADER = "Python.h"


class Preprocessed(NamedTuple):
    missing: list[str]  # the toolkit's and Python's headers that were not found
    error: str = ""  # the first #error, if every header was found


def preprocess(
    machine: Machine, torch: TorchBuild, toolkit: Toolkit, headers: ExtensionHeaders
) -> Preprocessed:
    # Only nvcc adds the toolkit's own directories, which need not be CUDA_HOME/include.
    of_nvcc = [each for directory in toolkit.include_dirs for each in (directory, f"{directory}/cccl")]
    runs = _run(machine, torch, headers.of_cxx, ()), _run(machine, torch, headers.of_cuda, of_nvcc)
    # -MG lists a missing header under its bare name, and goes on to the next.
    unfound = dict.fromkeys(
        x for done in runs for x in done.stdout.split()[1:] if x != "\\" and not os.path.isabs(x)
    )
    missing = [x for x in unfound if (x == PYTHON_HEADER and torch.knows_python) or is_toolkit_header(x)]
    # A CUDA source's headers may refuse a plain C++ compiler.
    errors = [] if unfound else re.findall(r"error: (#error .*)", runs[0].stderr)
    return Preprocessed(missing, next(iter(errors), ""))


def is_toolkit_header(header: str) -> bool:
    package = cuda_headers.package_of(header)
    return package not in ("", cuda_headers.SAMPLES) and not cuda_headers.is_of_an_add_on(header)


def _run(machine: Machine, torch: TorchBuild, headers: Sequence[str], more: Sequence[str]) -> Output:
    if not headers:
        return Output(0, "", "")
    with temporary_dir() as scratch:
        with open(f"{scratch}/trial.cpp", "w", errors="surrogateescape") as source:
            source.write("".join(f"#include <{each}>\n" for each in headers))
        directories = [f"-I{each}" for each in (*torch.include_dirs, *more)]
        command = [*torch.compiler, torch.standard, *directories, "-M", "-MG", source.name]
        return machine.changed({"LC_ALL": "C"}).run(command)
