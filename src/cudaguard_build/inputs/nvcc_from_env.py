"""The settings for nvcc that each kind of build would take from an environment."""

import os
import shlex
from collections.abc import Sequence

from ..architectures import from_cmake_list, from_nvcc_flags
from ..machine.compiler_variables import NVCC_FLAG_VARIABLES
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig
from ..native import IS_WINDOWS


def words(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text.replace("\\", "/") if IS_WINDOWS else text))
    except ValueError:
        return tuple(text.split())


def with_nvcc_variables(machine: Machine, flags: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the flags between those that nvcc takes from the environment."""
    before, after = (words(machine.env.get(name, "")) for name in NVCC_FLAG_VARIABLES)
    return *before, *flags, *after


def for_cmake(machine: Machine, nvcc: str | None, *, compiles: bool) -> NvccConfig:
    """Return what a project like llama.cpp would choose in a new build directory."""
    env = machine.env
    named = env.get("CUDACXX", "").strip()
    is_missing = named and not (machine.which(named) or machine.which(named.split()[0]))
    architectures = [(arch, "CUDAARCHS") for arch in from_cmake_list(env.get("CUDAARCHS", ""))]
    architectures += [(arch, "CUDAFLAGS") for arch in from_nvcc_flags(env.get("CUDAFLAGS", ""))]
    return NvccConfig(
        nvcc=named if is_missing else nvcc,
        host_compiler=env.get("CUDAHOSTCXX") or None,
        flags=words(env.get("CUDAFLAGS", "")),
        architectures=tuple(architectures),
        native="warned" if env.get("CUDAARCHS") == "native" else None,
        root=machine.absolute(env["CUDAToolkit_ROOT"]) if env.get("CUDAToolkit_ROOT") else None,
        components=("cudart", "cublas"),
        compiles=compiles,
        uses_cccl=True,
        is_clang="clang" in os.path.basename(named.partition(" ")[0]),
    )
