"""Where toolkits are on Linux."""

import os
import sys
from collections.abc import Iterator

from ...machine.machine import Machine
from ...machine.toolkit import NvccCandidate, Toolkit, existing_dirs
from ...machine.versions import headers_version

_ROOT_VARIABLES = ("CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_ROOT", "CONDA_PREFIX")
_USUAL_ROOTS = ("usr/local/cuda*", "opt/cuda*", "opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*")


def unix_toolkit_at(machine: Machine, root: str) -> Toolkit:
    target = [f"{root}/targets/{name}-linux" for name in (machine.arch, "sbsa")]
    includes = existing_dirs(machine.fs, (f"{each}/include" for each in (root, *target)))
    hpc_sdk = f"{os.path.dirname(os.path.dirname(root))}/math_libs/{os.path.basename(root)}/lib64"
    libraries = [f"{root}/lib64", f"{root}/lib/{machine.arch}-linux-gnu", f"{root}/lib"]
    library_dirs = existing_dirs(machine.fs, [*libraries, *(f"{each}/lib" for each in target), hpc_sdk])
    version = next(filter(None, (headers_version(machine, each) for each in includes)), None)
    return Toolkit(machine.fs, root, f"{root}/bin/nvcc", version, includes, library_dirs)


def unix_nvcc_candidates(machine: Machine) -> Iterator[NvccCandidate]:
    env, glob = machine.env, machine.fs.glob
    named = env.get("CUDACXX", "").strip()
    if found := named and (machine.which(named) or machine.which(named.split()[0])):
        yield NvccCandidate(found, "CUDACXX", usable=True)
    for directory in machine.program_dirs():
        yield NvccCandidate(os.path.join(directory, "nvcc"), "PATH", usable=True)
    for variable in "CUDA_PATH", *_ROOT_VARIABLES:
        if root := env.get(variable):
            nvcc = machine.absolute(os.path.join(root, "bin/nvcc"))
            yield NvccCandidate(nvcc, variable, usable=variable == "CUDA_PATH")
    for root in (each for pattern in _USUAL_ROOTS for each in glob("/", pattern)):
        yield NvccCandidate(f"{root}/bin/nvcc", "default location", usable=False)
    for pattern, command in ("toolkit-*", "install-toolkit"), ("cuda-*", "link-toolkit"):
        for nvcc in glob(machine.data_dir(), f"{pattern}/bin/nvcc"):
            yield NvccCandidate(nvcc, command, usable=False)
    for prefix in filter(None, (env.get("VIRTUAL_ENV"), env.get("CONDA_PREFIX"), sys.prefix)):
        for nvcc in glob(prefix, "lib/python*/site-packages/nvidia/cu*/bin/nvcc"):
            yield NvccCandidate(nvcc, "pip wheels", usable=False)
