"""Where toolkits, and other directories with CUDA's DLLs, are on Windows."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from ...machine.machine import Machine
from ...machine.toolkit import NvccCandidate, Toolkit
from ...machine.versions import Version, headers_version, numbers

_VERSIONED_VARIABLE = re.compile(r"CUDA_PATH_V\d+_\d+")


def windows_toolkit_at(machine: Machine, root: str) -> Toolkit:
    root = os.path.normpath(root)
    includes = _existing(machine, root, "include")
    version = (headers_version(machine, includes[0]) if includes else None) or _stated_version(machine, root)
    libraries = _existing(machine, root, "lib/arm64" if machine.arch == "aarch64" else "lib/x64", "lib")
    return Toolkit(machine.fs, root, os.path.join(root, "bin", "nvcc.exe"), version, includes, libraries)


def _stated_version(machine: Machine, root: str) -> Version | None:
    with suppress(ValueError, LookupError, TypeError):
        return numbers(json.loads(machine.fs.read_bytes(f"{root}/version.json"))["cuda"]["version"])[:2]
    return numbers(os.path.basename(root)[1:])[:2] if re.search(r"[\\/]v\d+\.\d+$", root) else None


def dll_dirs(machine: Machine, root: str) -> tuple[str, ...]:
    """Return the directories of a toolkit's DLLs. CUDA 13 moved them out of `bin`."""
    by_arch = ["bin/arm64"] if machine.arch == "aarch64" else ["bin/x64", "bin/x86_64"]
    return _existing(machine, root, *by_arch, "bin")


def _existing(machine: Machine, root: str, *relatives: str) -> tuple[str, ...]:
    return tuple(filter(machine.fs.is_dir, (os.path.normpath(f"{root}/{each}") for each in relatives)))


def program_files(machine: Machine) -> str:
    return machine.env.get("ProgramW6432") or machine.env.get("ProgramFiles") or "C:\\Program Files"


def _newest_first(machine: Machine, directory: str, pattern: str) -> list[str]:
    paths = map(os.path.normpath, machine.fs.glob(directory, pattern))
    return sorted(paths, key=lambda path: [int(x) for x in re.findall(r"\d{1,9}", path)], reverse=True)


def nvcc_candidates(machine: Machine) -> Iterator[NvccCandidate]:
    """Yield where nvcc may be, first where CMake with Ninja looks."""
    if found := machine.env.get("CUDACXX") and machine.which(machine.env["CUDACXX"].strip('" ')):
        yield NvccCandidate(found, "CUDACXX", usable=True)
    for directory in machine.program_dirs():
        yield NvccCandidate(os.path.join(directory, "nvcc.exe"), "PATH", usable=True)
    for root, found_by in roots(machine):
        yield NvccCandidate(os.path.join(root, "bin", "nvcc.exe"), found_by, found_by == "CUDA_PATH")


def roots(machine: Machine) -> Iterator[tuple[str, str]]:
    """Yield each directory that may be a toolkit, with or without nvcc, and how it was found."""
    versioned = sorted(filter(_VERSIONED_VARIABLE.fullmatch, machine.env), reverse=True)
    for variable in "CUDA_PATH", "CUDAToolkit_ROOT", "CUDA_HOME", *versioned:
        if value := machine.env.get(variable):
            yield machine.absolute(value), variable
            if os.path.basename(machine.absolute(value)).lower() == "bin":  # a common mistake
                yield os.path.dirname(machine.absolute(value)), f"parent of {variable}"
    for root in _newest_first(machine, program_files(machine), "NVIDIA GPU Computing Toolkit/CUDA/v*"):
        yield root, "default location"
    if conda := machine.env.get("CONDA_PREFIX"):
        yield from ((machine.absolute(f"{conda}/{each}"), "CONDA_PREFIX") for each in ("Library", "."))
    for prefix in filter(None, (machine.env.get("VIRTUAL_ENV"), conda, sys.prefix)):
        for root in _newest_first(machine, prefix, "Lib/site-packages/nvidia/cu[0-9]*"):
            yield root, "pip wheels"


def cudnn_dirs(machine: Machine) -> list[str]:
    """Return the directories of cuDNN's own installer, which has one for each CUDA release."""
    installed = machine.fs.glob(program_files(machine), "NVIDIA/CUDNN/v*")
    roots = filter(None, [*installed, machine.env.get("CUDNN_PATH")])
    patterns = "bin/*/x64", "bin/*", "bin"
    return [path for root in roots for pattern in patterns for path in _newest_first(machine, root, pattern)]
