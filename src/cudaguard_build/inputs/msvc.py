"""Adds to nvcc's settings what only Windows has: Visual Studio's choices, and the cl.exe that nvcc gets."""

import os
from dataclasses import replace

from .. import catalog
from ..coverage import Item, Weight
from ..machine.compiler_arguments import host_compiler_in
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig, VisualStudioBuild
from ..machine.toolkit import Toolkit
from ..machine.toolkits import find_nvcc, toolkit_around, toolkit_at
from ..machine.versions import dotted, numbers
from ..platforms.windows.toolkits import dll_dirs, roots
from ..platforms.windows.visual_studio import VisualStudio, find_visual_studios
from .model import TYPICAL_PROGRAM, Build, CheckInput, DllTarget
from .nvcc_from_env import for_cmake, with_nvcc_variables


def toolkits_in_sight(machine: Machine, *named: str) -> tuple[Toolkit, ...]:
    """Return the toolkits at the `named` roots, then all others. One without nvcc may still have DLLs."""
    found = [toolkit_at(machine, root) for root in named if root]
    found += (toolkit_around(machine, each.nvcc) for each in find_nvcc(machine))
    found += (toolkit_at(machine, root) for root, _ in roots(machine))
    unique: dict[str, Toolkit] = {}
    for toolkit in (each for each in found if each.version or machine.fs.exists(each.nvcc)):
        unique.setdefault(os.path.normcase(machine.fs.resolve(toolkit.root)), toolkit)
    return tuple(unique.values())


def nvcc_of_the_shell(machine: Machine) -> str | None:
    return next((each.nvcc for each in find_nvcc(machine) if each.usable), None)


def with_cl_of_the_shell(machine: Machine, config: NvccConfig) -> NvccConfig:
    """Return the settings of a build that runs nvcc itself, as Ninja does."""
    flags = with_nvcc_variables(machine, config.flags)
    named = host_compiler_in(flags) or config.host_compiler or machine.env.get("NVCC_CCBIN")
    is_dir = named and machine.fs.is_dir(machine.absolute(named))
    compiler = machine.which(f"{named}/cl" if is_dir else named or "cl")
    return replace(config, flags=flags, host_compiler=compiler or named)


def with_visual_studio(
    machine: Machine, config: NvccConfig, build: VisualStudioBuild, msvc: str = "", platform_toolset: str = ""
) -> NvccConfig:
    """Return the settings of a build in which MSBuild runs nvcc. It ignores the shell's compilers."""
    toolset = VisualStudio(machine.fs, build.instance).toolset(msvc, platform_toolset)
    toolkits = [toolkit_at(machine, build.cuda_dir + x) for x in ("", "/nvcc") if build.cuda_dir]
    toolkits = toolkits or [x for x in toolkits_in_sight(machine) if x.version == numbers(build.cuda)[:2]]
    return replace(
        config,
        nvcc=max((each.nvcc for each in toolkits), key=machine.fs.exists, default=None),
        flags=with_nvcc_variables(machine, config.flags),
        host_compiler=toolset.compiler if toolset else None,
        visual_studio=build,
    )


def typical_msvc_build(
    machine: Machine, compiler: Toolkit | None, toolkits: tuple[Toolkit, ...], *, is_named: bool
) -> CheckInput:
    """Return a program that links cudart and cuBLAS, built in this prompt or else by Visual Studio."""
    nvcc = compiler.nvcc if compiler else None
    config = with_cl_of_the_shell(machine, for_cmake(machine, nvcc, compiles=True))
    if not compiler:
        skipped = Item("link", "build", "", "nvcc was not found", Weight.MINOR)
        return CheckInput(machine, toolkits=toolkits, nvcc_config=config, skipped=(skipped,))
    for studio in [] if config.host_compiler or is_named else find_visual_studios(machine)[:1]:
        toolset = dotted(next(iter(studio.cuda_toolsets), None)) or ""
        studio_build = VisualStudioBuild(studio.directory, toolset, nvcc_in_use=compiler.nvcc)
        config = with_visual_studio(machine, config, studio_build)
    major = compiler.version[0] if compiler.version else 0
    names = filter(None, (catalog.dll_name(each, major) for each in ("cudart", "cublas")))
    directories = dll_dirs(machine, compiler.root)
    paths = {name: path for name in names for each in directories for path in machine.fs.glob(each, name)}
    path = machine.absolute("(build directory)/program.exe")
    program = DllTarget(TYPICAL_PROGRAM, "program", path, tuple(paths), tuple(paths.items()), major or None)
    build = Build(dll_targets=(program,), compiler=compiler)
    return CheckInput(machine, build, toolkits=toolkits, nvcc_config=config)
