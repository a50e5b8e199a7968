"""Builds the input of a check from a single configure of a CMake project on Windows."""

import os
from collections.abc import Mapping
from dataclasses import replace

from ...cmake_files.build_dir import BuildDir
from ...cmake_files.module_dump import ModuleDump
from ...coverage import Item
from ...inputs.model import Build, CheckInput
from ...inputs.msvc import nvcc_of_the_shell, toolkits_in_sight, with_cl_of_the_shell, with_visual_studio
from ...inputs.wheel import SEARCHES_PATH, Wheel, may_preload
from ...local_files import read_bytes, read_text
from ...machine.machine import Machine
from ...machine.nvcc_config import NvccConfig, VisualStudioBuild
from ...machine.toolkit import Toolkit
from ...machine.toolkits import ask_nvcc
from ...platforms.windows.visual_studio import msvc_of
from ...protocol import Phase
from .dll_targets import predict
from .external_projects import unchecked_projects
from .nvcc_from_cache import of_failed_configure, of_targets
from .skbuild_wheel import declared_dependencies, project_dir, python_sources


def toolchain_input(
    machine: Machine, directory: BuildDir, phase: Phase, variables: Mapping[str, str], *, needs_cuda: bool
) -> CheckInput:
    """Return the toolchain of a configure that is about to enable CUDA, or that ended without it."""
    config = of_failed_configure(machine, directory, phase, variables, needs_cuda=needs_cuda)
    if phase not in (Phase.FIND, Phase.FIND_CUDA):
        config = _with_msvc(machine, directory, variables, config)
        config = replace(config, cmake=replace(config.cmake, has_failed=phase is Phase.ENABLE))
    return CheckInput(
        machine, Build(directory=directory.path), toolkits=_toolkits(machine, directory), nvcc_config=config
    )


def build_input(
    machine: Machine, directory: BuildDir, declared: ModuleDump, variables: Mapping[str, str]
) -> CheckInput:
    """Return the build of a configure that succeeded."""
    cuda = directory.language_facts("CUDA")
    nvcc = cuda.get("COMPILER") if cuda.get("COMPILER_ID", "NVIDIA") == "NVIDIA" else None
    compiler = ask_nvcc(machine, os.path.normpath(nvcc)) if nvcc and os.path.exists(nvcc) else None
    prediction = predict(machine, directory, declared, compiler)
    if config := of_targets(machine, directory, cuda, prediction.sources):
        if cuda and variables:
            config = replace(_with_msvc(machine, directory, variables, config), nvcc=config.nvcc)
        config = replace(config, compiles=False)  # CMake has tried this compiler
    skipped = [*prediction.skipped, *unchecked_projects(declared, ())]
    if not prediction.targets and not any(each.stage == "load" for each in skipped):
        skipped.append(Item("load", "build", "", None))  # no linked target uses CUDA
    return CheckInput(
        machine,
        Build(
            dll_targets=prediction.targets,
            compiler=compiler,
            directory=directory.path,
            source_dir=directory.source,
            wheel=_wheel(machine, directory) if directory.is_skbuild else None,
        ),
        toolkits=tuple(filter(None, [compiler, *_toolkits(machine, directory)])),
        skipped=tuple(skipped),
        nvcc_config=config,
    )


def _toolkits(machine: Machine, directory: BuildDir) -> tuple[Toolkit, ...]:
    named = (directory.value("CUDAToolkit_ROOT"), directory.value("CUDA_TOOLKIT_ROOT_DIR"))
    return toolkits_in_sight(machine, os.path.dirname(directory.value("CUDAToolkit_BIN_DIR")), *named)


def _wheel(machine: Machine, directory: BuildDir) -> Wheel:
    home, python = project_dir(directory), directory.value("Python_EXECUTABLE")
    declared = declared_dependencies(home)
    code = b"\n".join(map(read_bytes, python_sources(home)))
    # A virtual environment only launches its base's python.exe, and a build environment is temporary.
    settings = read_text(f"{os.path.dirname(os.path.dirname(python))}/pyvenv.cfg").splitlines()
    bases = (f"{x.partition('=')[2].strip()}/python.exe" for x in settings if x.startswith("home"))
    interpreter = next(filter(os.path.isfile, [*bases, python]), None)
    return Wheel(
        declared=declared,
        preloads=may_preload(machine.platform, code),
        searches_path=bool(SEARCHES_PATH.search(code)),
        interpreter=interpreter and os.path.normpath(interpreter),
    )


def _with_msvc(
    machine: Machine, directory: BuildDir, variables: Mapping[str, str], config: NvccConfig
) -> NvccConfig:
    if not directory.generator.startswith("Visual Studio"):
        return with_cl_of_the_shell(machine, config)
    # CMake finds a toolkit's libraries independently of Visual Studio, so that toolkit is the one in use.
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
    if found := msvc_of(machine, directory.language_facts("CXX").get("COMPILER", "")):
        msvc = found.name  # the one that MSBuild chose
    ignored = directory.value("CMAKE_CUDA_COMPILER")
    vanished = tuple(each for each in config.cmake.vanished if each != ignored)
    config = replace(config, cmake=replace(config.cmake, vanished=vanished))
    return with_visual_studio(machine, config, build, msvc, platform_toolset)
