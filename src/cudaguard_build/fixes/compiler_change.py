"""Applies edits to the CUDA compiler's configuration in the model, since a rehearsal would wipe the cache."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..architectures import GpuArch, as_cmake_list, from_cmake_list
from ..builds.cmake.architecture_variables import ARCHITECTURES
from ..cmake_files.build_dir import LAUNCHER, BuildDir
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
# The cache entries that CMake's own test of the compiler uses unchanged.
COMPILER_TEST_ENTRIES = {"CMAKE_CUDA_FLAGS", LAUNCHER}


def config_after(config: NvccConfig, edits: Sequence[Edit]) -> NvccConfig:
    for edit in edits:
        match edit:
            case UseCompiler():
                components = tuple(dict.fromkeys(["cudart", *config.components]))
                cmake = replace(config.cmake, remembered=None, vanished=(), unfound=())
                config = replace(config, nvcc=edit.nvcc, root=edit.root, components=components)
                config = replace(config, compiles=True, is_clang=False, cmake=cmake)
            case UseHostCompiler():
                config = replace(config, host_compiler=edit.path)
            case AddCudaFlag():
                config = replace(config, flags=(*config.flags, edit.flag))
            case RemoveFlag():
                config = replace(config, flags=words(without_flag(shlex.join(config.flags), edit.flag)))
            case SetVariable(variable="CUDAFLAGS", value=None):
                config = replace(config, flags=())
            case SetOption(variable=variable) if variable == LAUNCHER:
                config = replace(config, cmake=replace(config.cmake, launcher=()))
            case SetArchitectures():
                others = (pair for pair in config.architectures if pair[1] != ARCHITECTURES)
                architectures = *others, *((arch, ARCHITECTURES) for arch in edit.architectures)
                cmake = replace(config.cmake, limit=None)
                config = replace(config, architectures=architectures, native=None, cmake=cmake)
            case NameLibrary():
                unfound = tuple(pair for pair in config.cmake.unfound if pair[0] != edit.variable)
                lookups = tuple(x for x in config.cmake.lookups if not x.has_variable(edit.variable))
                config = replace(config, cmake=replace(config.cmake, unfound=unfound, lookups=lookups))
    return config


def as_if_from_the_cache(config: NvccConfig, directory: BuildDir, *, is_sure: bool) -> NvccConfig:
    """Attribute the targets' architectures to CMAKE_CUDA_ARCHITECTURES, unless they evidently ignore it.

    With `is_sure`, it stands in for another variable, which is assumed to control all targets.
    """
    cached = set() if is_sure else set(from_cmake_list(directory.value(ARCHITECTURES)))
    by_owner: dict[str, set[GpuArch]] = {}
    for arch, owner in config.architectures:
        by_owner.setdefault(owner, set()).add(arch)
    follows = {owner for owner, architectures in by_owner.items() if not cached or architectures == cached}
    attributed = ((arch, ARCHITECTURES if x in follows else x) for arch, x in config.architectures)
    return replace(config, architectures=tuple(attributed))


def root_defines(directory: BuildDir, root: str) -> dict[str, str]:
    """Return the cache entries that point FindCUDAToolkit, and FindCUDA if it is in use, at a toolkit."""
    for_find_cuda = {"CUDA_TOOLKIT_ROOT_DIR": root} if directory.value("CUDA_NVCC_EXECUTABLE") else {}
    return {"CUDAToolkit_ROOT": root, **for_find_cuda}


def compiler_defines(machine: Machine, directory: BuildDir, edits: Sequence[Edit]) -> dict[str, str]:
    defines: dict[str, str] = {}
    for edit in edits:
        match edit:
            case UseCompiler():
                defines |= {"CMAKE_CUDA_COMPILER": edit.nvcc, **root_defines(directory, edit.root)}
            case UseHostCompiler():
                defines["CMAKE_CUDA_HOST_COMPILER"] = edit.path
            case AddCudaFlag():
                name = "CMAKE_CUDA_FLAGS"
                flags = defines.get(name) or value_in_effect(directory, machine.env, name)
                defines[name] = with_flags(flags, [edit.flag])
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
    """Return the -U options without which the defines would have no effect, or would wipe the user's own."""
    if not defines.keys() & {"CMAKE_CUDA_COMPILER", "CMAKE_CUDA_HOST_COMPILER"}:
        return []
    # CMake caches the old compiler's default architecture as a STRING, which is empty if it found no
    # compiler. One from -D has no type.
    entry = directory.cache.get(ARCHITECTURES)
    is_default = entry and entry.type == "STRING" and entry.value in ("", "30", "52", "75")
    return [DETECT_AGAIN, *([f"-U{ARCHITECTURES}"] if is_default and ARCHITECTURES not in defines else [])]
