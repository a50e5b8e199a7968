"""Changes of the CUDA compiler. They are tried on the model: a rehearsal would wipe the cache."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..architectures import GpuArch, as_cmake_list, from_cmake_list
from ..builds.cmake.architecture_variables import ARCHITECTURES
from ..builds.cmake.nvcc_from_cache import LAUNCHER
from ..cmake_files.build_dir import BuildDir
from ..edits import (
    AddCudaFlag,
    Edit,
    NameLibrary,
    RemoveFlag,
    SetArchitectures,
    SetOption,
    SetVariable,
    UseCompiler,
    UseHostCompiler,
)
from ..inputs.nvcc_from_env import words
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig
from .apply import with_flags
from .flag_changes import value_in_effect, without_flag

# An internal of CMake: without it, a new compiler makes CMake drop the whole cache. A test pins it.
DETECT_AGAIN = "-UCMAKE_PLATFORM_INFO_INITIALIZED"
# The cache entries that CMake's own test of the compiler takes as they are.
OF_THE_COMPILER_TEST = {"CMAKE_CUDA_FLAGS", LAUNCHER}


def config_after(nvcc_config: NvccConfig, edits: Sequence[Edit]) -> NvccConfig:
    for edit in edits:
        match edit:
            case UseCompiler():
                components = tuple(dict.fromkeys(["cudart", *nvcc_config.components]))
                nvcc_config = replace(nvcc_config, nvcc=edit.nvcc, root=edit.root, components=components)
                nvcc_config = replace(
                    nvcc_config,
                    compiles=True,
                    is_clang=False,
                    cmake=replace(nvcc_config.cmake, remembered=None, vanished=(), unfound=()),
                )
            case UseHostCompiler():
                nvcc_config = replace(nvcc_config, host_compiler=edit.path)
            case AddCudaFlag():
                nvcc_config = replace(nvcc_config, flags=(*nvcc_config.flags, edit.flag))
            case RemoveFlag():
                flags = words(without_flag(shlex.join(nvcc_config.flags), edit.flag))
                nvcc_config = replace(nvcc_config, flags=flags)
            case SetVariable(variable="CUDAFLAGS", value=None):
                nvcc_config = replace(nvcc_config, flags=())
            case SetOption(variable=variable) if variable == LAUNCHER:
                nvcc_config = replace(nvcc_config, cmake=replace(nvcc_config.cmake, launcher=()))
            case SetArchitectures():
                others = (pair for pair in nvcc_config.architectures if pair[1] != ARCHITECTURES)
                nvcc_config = replace(
                    nvcc_config,
                    architectures=(*others, *((arch, ARCHITECTURES) for arch in edit.architectures)),
                    native=None,
                    cmake=replace(nvcc_config.cmake, limit=None),
                )
            case NameLibrary():
                unfound = tuple(pair for pair in nvcc_config.cmake.unfound if pair[0] != edit.variable)
                lookups = tuple(x for x in nvcc_config.cmake.lookups if not x.has_variable(edit.variable))
                nvcc_config = replace(
                    nvcc_config, cmake=replace(nvcc_config.cmake, unfound=unfound, lookups=lookups)
                )
    return nvcc_config


def as_if_from_the_cache(nvcc_config: NvccConfig, directory: BuildDir, *, is_sure: bool) -> NvccConfig:
    """Credit CMAKE_CUDA_ARCHITECTURES with the targets' architectures, unless they are seen to ignore it.

    With `is_sure`, it stands for another variable, which is taken to decide them all.
    """
    cached = set() if is_sure else set(from_cmake_list(directory.value(ARCHITECTURES)))
    by_owner: dict[str, set[GpuArch]] = {}
    for arch, owner in nvcc_config.architectures:
        by_owner.setdefault(owner, set()).add(arch)
    follows = {owner for owner, architectures in by_owner.items() if not cached or architectures == cached}
    return replace(
        nvcc_config,
        architectures=tuple(
            (arch, ARCHITECTURES if x in follows else x) for arch, x in nvcc_config.architectures
        ),
    )


def compiler_defines(machine: Machine, directory: BuildDir, edits: Sequence[Edit]) -> dict[str, str]:
    defines: dict[str, str] = {}
    for edit in edits:
        match edit:
            case UseCompiler():
                defines.update(CMAKE_CUDA_COMPILER=edit.nvcc, CUDAToolkit_ROOT=edit.root)
                defines.update(
                    {"CUDA_TOOLKIT_ROOT_DIR": edit.root} if directory.value("CUDA_NVCC_EXECUTABLE") else {}
                )
            case UseHostCompiler():
                defines["CMAKE_CUDA_HOST_COMPILER"] = edit.path
            case AddCudaFlag():
                flags = defines.get("CMAKE_CUDA_FLAGS") or value_in_effect(
                    directory, machine.env, "CMAKE_CUDA_FLAGS"
                )
                defines["CMAKE_CUDA_FLAGS"] = with_flags(flags, [edit.flag])
            case SetArchitectures():
                defines[ARCHITECTURES] = as_cmake_list(edit.architectures)
            case NameLibrary():
                defines.update([(edit.variable, edit.path), *edit.also])
            case SetOption():
                defines[edit.variable] = edit.value
            case RemoveFlag():
                flags = defines.get(edit.variable, directory.value(edit.variable))
                defines[edit.variable] = without_flag(flags, edit.flag)
    return defines


def forgetting(directory: BuildDir, defines: Mapping[str, str]) -> list[str]:
    """Return the -U options without which those defines do nothing, or drop the user's own."""
    if not defines.keys() & {"CMAKE_CUDA_COMPILER", "CMAKE_CUDA_HOST_COMPILER"}:
        return []
    # CMake caches the old compiler's default architecture as a STRING; one from -D has no type.
    entry = directory.cache.get(ARCHITECTURES)
    is_default = (
        entry
        and entry.type == "STRING"
        and entry.value in ("30", "52", "75")
        and ARCHITECTURES not in defines
    )
    return [DETECT_AGAIN, *([f"-U{ARCHITECTURES}"] if is_default else [])]
