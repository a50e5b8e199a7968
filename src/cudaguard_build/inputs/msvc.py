"""Adds to nvcc's settings what only Windows has: Visual Studio's choices, and the cl.exe that nvcc gets."""

import os
from collections.abc import Mapping
from dataclasses import replace

from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig, VisualStudioBuild
from ..machine.toolkit import Toolkit, find_nvcc, toolkit_around, toolkit_at
from ..machine.versions import numbers
from ..platforms.windows.toolkits import roots
from ..platforms.windows.visual_studio import VisualStudio, msvc_of
from .cmake.build_dir import BuildDir
from .cmake.nvcc_calls.call import host_compiler_in
from .nvcc_from_env import with_nvcc_variables


def toolkits_in_sight(machine: Machine, *named: str) -> tuple[Toolkit, ...]:
    """Return those of the `named` roots, and then all others. One without nvcc may still have the DLLs."""
    found = [
        *map(toolkit_at, filter(None, named)),
        *(toolkit_around(each.nvcc) for each in find_nvcc(machine)),
    ]
    found += (toolkit_at(root) for root, _ in roots(machine))
    unique: dict[str, Toolkit] = {}
    for toolkit in (each for each in found if each.version or os.path.exists(each.nvcc)):
        unique.setdefault(os.path.normcase(os.path.realpath(toolkit.root)), toolkit)
    return tuple(unique.values())


def nvcc_of_the_shell(machine: Machine) -> str | None:
    return next((each.nvcc for each in find_nvcc(machine) if each.usable), None)


def with_cl_of_the_shell(machine: Machine, config: NvccConfig) -> NvccConfig:
    """Return the settings of a build that runs nvcc itself, as Ninja does."""
    flags = with_nvcc_variables(machine, config.flags)
    named = host_compiler_in(flags) or config.host_compiler or machine.env.get("NVCC_CCBIN")
    is_dir = named and os.path.isdir(machine.absolute(named))
    compiler = machine.which(f"{named}/cl" if is_dir else named or "cl")
    return replace(config, flags=flags, host_compiler=compiler or named)


def with_visual_studio(
    machine: Machine, config: NvccConfig, build: VisualStudioBuild, msvc: str = "", platform_toolset: str = ""
) -> NvccConfig:
    """Return the settings of a build in which MSBuild runs nvcc. It ignores the shell's compilers."""
    toolset = VisualStudio(build.instance).toolset(msvc, platform_toolset)
    toolkits = [toolkit_at(build.cuda_dir + x) for x in ("", "/nvcc") if build.cuda_dir]
    toolkits = toolkits or [x for x in toolkits_in_sight(machine) if x.version == numbers(build.cuda)[:2]]
    return replace(
        config,
        nvcc=max((each.nvcc for each in toolkits), key=os.path.exists, default=None),
        flags=with_nvcc_variables(machine, config.flags),
        host_compiler=toolset.compiler if toolset else None,
        visual_studio=build,
    )


def of_configure(
    machine: Machine, directory: BuildDir, variables: Mapping[str, str], config: NvccConfig
) -> NvccConfig:
    if not directory.generator.startswith("Visual Studio"):
        return with_cl_of_the_shell(machine, config)
    # CMake finds a toolkit's libraries apart from Visual Studio, which makes that one the toolkit in use.
    libraries = directory.value("CUDAToolkit_NVCC_EXECUTABLE") or directory.value("CUDA_NVCC_EXECUTABLE")
    in_use = directory.value("CMAKE_CUDA_COMPILER") or libraries or nvcc_of_the_shell(machine)
    custom = variables.get("CMAKE_VS_PLATFORM_TOOLSET_CUDA_CUSTOM_DIR", "")
    build = VisualStudioBuild(
        os.path.normpath(directory.value("CMAKE_GENERATOR_INSTANCE").partition(",")[0]),
        variables.get("CMAKE_VS_PLATFORM_TOOLSET_CUDA", ""),
        custom and os.path.normpath(custom),
        is_chosen="cuda=" in directory.value("CMAKE_GENERATOR_TOOLSET"),
        nvcc_in_use=in_use and os.path.normpath(in_use),
    )
    msvc, platform_toolset = (variables.get(f"CMAKE_VS_PLATFORM_TOOLSET{x}", "") for x in ("_VERSION", ""))
    if found := msvc_of(directory.language_facts("CXX").get("COMPILER", "")):
        msvc = found.name  # as MSBuild itself has told
    ignored = directory.value("CMAKE_CUDA_COMPILER")
    config = replace(config, vanished=tuple(each for each in config.vanished if each != ignored))
    return with_visual_studio(machine, config, build, msvc, platform_toolset)
