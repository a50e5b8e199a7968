"""A CMake project as an input, from its one configure."""

import os
from collections.abc import Mapping
from dataclasses import replace

from ...coverage import Item
from ...machine.machine import Machine, read_bytes, read_text
from ...machine.toolkit import Toolkit, ask_nvcc
from ...protocol import Phase
from ...pyproject_file import read_pyproject
from ..model import CheckInput
from ..msvc import of_configure, toolkits_in_sight
from ..wheel import PRELOADS, SEARCHES_PATH, Wheel
from .build_dir import BuildDir
from .dll_targets import predict
from .external_projects import unchecked_projects
from .module_dump import ModuleDump
from .nvcc_from_cache import of_failed_configure, of_targets
from .skbuild_wheel import project_dir, python_sources


def toolchain_input(
    machine: Machine, directory: BuildDir, phase: Phase, variables: Mapping[str, str], *, needs_cuda: bool
) -> CheckInput:
    """Return the toolchain of a configure that is about to enable CUDA, or that has not got it."""
    config = of_failed_configure(machine, directory, phase, variables, needs_cuda=needs_cuda)
    if phase not in (Phase.FIND, Phase.FIND_CUDA):
        config = replace(
            of_configure(machine, directory, variables, config), has_failed=phase is Phase.ENABLE
        )
    return CheckInput(
        machine, toolkits=_toolkits(machine, directory), build_dir=directory.path, nvcc_config=config
    )


def build_input(
    machine: Machine, directory: BuildDir, declared: ModuleDump, variables: Mapping[str, str]
) -> CheckInput:
    """Return the build of a configure that has gone through."""
    cuda = directory.language_facts("CUDA")
    nvcc = cuda.get("COMPILER") if cuda.get("COMPILER_ID", "NVIDIA") == "NVIDIA" else None
    compiler = ask_nvcc(machine, os.path.normpath(nvcc)) if nvcc and os.path.exists(nvcc) else None
    prediction = predict(directory, declared, compiler)
    if config := of_targets(machine, directory, cuda, prediction.sources):
        if cuda and variables:
            config = replace(of_configure(machine, directory, variables, config), nvcc=config.nvcc)
        config = replace(config, compiles=False)  # CMake has tried this compiler
    skipped = [*prediction.skipped, *unchecked_projects(declared, ())]
    if not prediction.targets and not any(each.stage == "load" for each in skipped):
        skipped.append(Item("load", "build", "", None))  # nothing that is linked leads to CUDA
    return CheckInput(
        machine,
        dll_targets=prediction.targets,
        compiler=compiler,
        toolkits=tuple(filter(None, [compiler, *_toolkits(machine, directory)])),
        build_dir=directory.path,
        source_dir=directory.source,
        skipped=tuple(skipped),
        nvcc_config=config,
        wheel=_wheel(directory) if directory.is_skbuild else None,
    )


def _toolkits(machine: Machine, directory: BuildDir) -> tuple[Toolkit, ...]:
    named = (directory.value("CUDAToolkit_ROOT"), directory.value("CUDA_TOOLKIT_ROOT_DIR"))
    return toolkits_in_sight(machine, os.path.dirname(directory.value("CUDAToolkit_BIN_DIR")), *named)


def _wheel(directory: BuildDir) -> Wheel:
    home, python = project_dir(directory), directory.value("Python_EXECUTABLE")
    project = read_pyproject(home).get("project", {})
    optional = (each for group in project.get("optional-dependencies", {}).values() for each in group)
    code = b"\n".join(map(read_bytes, python_sources(home)))
    # A virtual environment only starts its base's python.exe, and a build's is gone afterwards.
    settings = read_text(f"{os.path.dirname(os.path.dirname(python))}/pyvenv.cfg").splitlines()
    bases = (f"{x.partition('=')[2].strip()}/python.exe" for x in settings if x.startswith("home"))
    interpreter = next(filter(os.path.isfile, [*bases, python]), None)
    return Wheel(
        declared=(*project.get("dependencies", ()), *optional),
        preloads=bool(PRELOADS.search(code)),
        searches_path=bool(SEARCHES_PATH.search(code)),
        interpreter=interpreter and os.path.normpath(interpreter),
    )
