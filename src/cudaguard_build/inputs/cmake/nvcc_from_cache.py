"""The CUDA set-up of a configure, from its variables."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from ...architectures import from_cmake_list, from_nvcc_flags
from ...host import Host
from ...protocol import Phase
from ...system.nvcc_config import NvccConfig
from ...system.toolkit import toolkit_at
from ...system.versions import numbers
from ..model import Sources
from ..nvcc_from_env import words
from .build_dir import BuildFolder

ARCHITECTURES = "CMAKE_CUDA_ARCHITECTURES"
LIBRARY_ENTRY = re.compile(r"CUDA_(\w+_LIBRARY|CUDART)")


def of_failed_configure(
    host: Host,
    folder: BuildFolder,
    phase: Phase = Phase.ENABLE,
    variables: Mapping[str, str] = {},
    *,
    needs_cuda: bool = True,
) -> NvccConfig:
    """Read nvcc's settings from a configure that failed before CUDA was enabled or found."""

    def value(name: str) -> str:
        text = variables.get(name) or folder.value(name)
        return "" if text.endswith("NOTFOUND") else text

    is_finding = phase is Phase.FIND
    named = value("CUDAToolkit_NVCC_EXECUTABLE") if is_finding else ""
    named = named or value("CMAKE_CUDA_COMPILER").partition(";")[0]
    if phase is Phase.END_WITHOUT_CUDA:  # check_language() has forgotten which one it tried
        named = named or host.env.get("CUDACXX") or host.which("nvcc") or ""
    flags = value("CMAKE_CUDA_FLAGS") or host.env.get("CUDAFLAGS", "")
    listed = value(ARCHITECTURES) or host.env.get("CUDAARCHS", "")
    knows_native = numbers(variables.get("CMAKE_VERSION", "4")) >= (3, 24)
    architectures = [(arch, ARCHITECTURES) for arch in from_cmake_list(listed)]
    architectures += [(arch, "CMAKE_CUDA_FLAGS") for arch in from_nvcc_flags(flags)]
    return NvccConfig(
        nvcc=(host.which(named) or named) if named else None,
        host_compiler=value("CMAKE_CUDA_HOST_COMPILER") or host.env.get("CUDAHOSTCXX") or None,
        flags=words(flags),
        architectures=() if is_finding else tuple(architectures),
        native="refused" if listed == "native" and not is_finding and not knows_native else None,
        root=(value("CUDAToolkit_ROOT") or host.env.get("CUDAToolkit_ROOT") or None) if is_finding else None,
        components=("cudart",),
        compiles=not is_finding or os.path.islink(named),
        required=needs_cuda,
        vanished=_vanished(folder),
        is_clang="clang" in os.path.basename(named),
    )


def set_by_the_project(folder: BuildFolder, variables: Mapping[str, str]) -> frozenset[str]:
    """Return the variables that a plain set() hides from the cache, so that a -D would change nothing."""
    hidden = (name for name in (ARCHITECTURES, "CUDAToolkit_ROOT") if variables.get(name))
    return frozenset(name for name in hidden if variables[name] != folder.value(name))


def of_targets(folder: BuildFolder, cuda: Mapping[str, str], sources: list[Sources]) -> NvccConfig | None:
    """Read nvcc's settings from a configure that went through. `cuda` is what CMake recorded of nvcc."""
    if not cuda.get("COMPILER"):
        return NvccConfig(None, required=False, vanished=_vanished(folder)) if _vanished(folder) else None
    compiled = [each for each in sources if each.language == "CUDA"]
    parse = cache(lambda flags: tuple(from_nvcc_flags(flags)))
    architectures = ((arch, each.owner) for each in compiled for arch in parse(each.flags))
    return NvccConfig(
        nvcc=cuda["COMPILER"],
        host_compiler=cuda.get("HOST_COMPILER") or None,
        architectures=tuple(dict.fromkeys(architectures)),
        targets=tuple(dict.fromkeys(each.owner for each in compiled)),
        optional=frozenset({each.owner for each in compiled} - {x.owner for x in compiled if not x.optional}),
        native="warned" if any("-arch=native" in each.flags for each in compiled) else None,
        remembered=cuda.get("COMPILER_VERSION"),
        vanished=_vanished(folder),
        is_clang=cuda.get("COMPILER_ID") != "NVIDIA",
    )


def from_failure(host: Host, folder: BuildFolder, complaint: str) -> NvccConfig | None:
    """Read nvcc's settings if generating has failed on a missing CUDA:: target or on `native`."""
    missing = re.findall(
        r"links to:? (?:target )?\"?CUDA::(\w+)|contains: CUDA::(\w+)", " ".join(complaint.split())
    )
    if not missing and not re.search(r"no (NVIDIA )?GPU was\s+detected", complaint):
        return None
    nvcc_config = of_failed_configure(host, folder, Phase.FIND)
    binaries = folder.value("CUDAToolkit_BIN_DIR")
    components = tuple(dict.fromkeys(first or second for first, second in missing))
    root = os.path.dirname(binaries) if binaries else nvcc_config.root
    if missing and root and all(toolkit_at(root).library(f"lib{name}.so") for name in components):
        return None  # the toolkit is whole, so CMake has looked elsewhere
    return replace(nvcc_config, components=components, root=root, native=None if missing else "refused")


def _vanished(folder: BuildFolder) -> tuple[str, ...]:
    names = ["CUDAToolkit_BIN_DIR", *filter(LIBRARY_ENTRY.fullmatch, folder.cache)]
    if os.path.exists(f"{folder.path}/CMakeCache.txt"):
        names.insert(0, "CMAKE_CUDA_COMPILER")
    paths = (folder.value(name).partition(";")[0] for name in names)
    return tuple(path for path in paths if path.startswith("/") and not os.path.exists(path))
