"""A CMake project as an input, from its one configure."""

import os
from collections.abc import Mapping
from dataclasses import replace

from ...coverage import Item
from ...host import Host, read_bytes, read_text
from ...protocol import Phase
from ...pyproject_file import read_pyproject
from ...system.toolkit import Toolkit, ask_nvcc
from ..cmake.build_dir import BuildFolder
from ..cmake.external_projects import unjudged_projects
from ..cmake.module_dump import ModuleDump
from ..cmake.nvcc_from_cache import of_failed_configure, of_targets
from ..cmake.skbuild_wheel import project_folder, python_sources
from ..model import CheckInput
from ..wheel import PRELOADS, SEARCHES_PATH, Wheel
from .targets import predict
from .toolchain import of_configure, toolkits_in_sight


def toolchain_input(
    host: Host, folder: BuildFolder, phase: Phase, variables: Mapping[str, str], *, needs_cuda: bool
) -> CheckInput:
    """Return the toolchain of a configure that is about to enable CUDA, or that has not got it."""
    config = of_failed_configure(host, folder, phase, variables, needs_cuda=needs_cuda)
    if phase not in (Phase.FIND, Phase.FIND_CUDA):
        config = replace(of_configure(host, folder, variables, config), has_failed=phase is Phase.ENABLE)
    return CheckInput(host, toolkits=_toolkits(host, folder), build_folder=folder.path, nvcc_config=config)


def build_input(
    host: Host, folder: BuildFolder, declared: ModuleDump, variables: Mapping[str, str]
) -> CheckInput:
    """Return the build of a configure that has gone through."""
    cuda = folder.language_facts("CUDA")
    nvcc = cuda.get("COMPILER") if cuda.get("COMPILER_ID", "NVIDIA") == "NVIDIA" else None
    compiler = ask_nvcc(host, os.path.normpath(nvcc)) if nvcc and os.path.exists(nvcc) else None
    prediction = predict(folder, declared, compiler)
    if config := of_targets(host, folder, cuda, prediction.sources):
        if cuda and variables:
            config = replace(of_configure(host, folder, variables, config), nvcc=config.nvcc)
        config = replace(config, compiles=False)  # CMake has tried this compiler
    skipped = [*prediction.skipped, *unjudged_projects(declared, ())]
    if not prediction.targets and not any(each.stage == "load" for each in skipped):
        skipped.append(Item("load", "build", "", None))  # nothing that is linked leads to CUDA
    return CheckInput(
        host,
        dll_targets=prediction.targets,
        compiler=compiler,
        toolkits=tuple(filter(None, [compiler, *_toolkits(host, folder)])),
        build_folder=folder.path,
        source_folder=folder.source,
        skipped=tuple(skipped),
        nvcc_config=config,
        wheel=_wheel(folder) if folder.is_skbuild else None,
    )


def _toolkits(host: Host, folder: BuildFolder) -> tuple[Toolkit, ...]:
    named = (folder.value("CUDAToolkit_ROOT"), folder.value("CUDA_TOOLKIT_ROOT_DIR"))
    return toolkits_in_sight(host, os.path.dirname(folder.value("CUDAToolkit_BIN_DIR")), *named)


def _wheel(folder: BuildFolder) -> Wheel:
    home, python = project_folder(folder), folder.value("Python_EXECUTABLE")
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
