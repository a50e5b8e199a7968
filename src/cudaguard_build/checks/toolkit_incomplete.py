"""Check that the toolkit has the libraries, headers and unversioned names that the build needs."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator

from .. import catalog
from ..edits import LinkToolkit, NameLibrary, Remedy, UseCompiler
from ..machine.toolkit import Toolkit
from ..machine.toolkits import is_wheels
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed
from .helpers.extension_headers import extension_headers
from .helpers.install_command import how_to_install
from .helpers.lookups import Lookups
from .helpers.missing_headers import missing_headers
from .helpers.modules import toolkit_modules
from .helpers.new_toolkit import new_toolkit
from .helpers.nvcc import is_hidden_from_find_cuda, problem, release, switch_to, switches
from .helpers.visual_studio import missing_toolset

CODE = "toolkit-incomplete"
EXPLANATION = """\
The toolkit lacks a library, header or unversioned `.so` name that the build needs.

Each library is packaged separately, often as runtime and development packages. `find_package(CUDAToolkit)`
succeeds without cuBLAS, and CMake fails later on the missing target. The finding lists everything missing,
including libraries that the project's `find_library()` left as `NOTFOUND` and included CUDA headers that the
preprocessor cannot find. Without a project, `probe` only warns about a missing cuBLAS.

NVIDIA's pip wheels have no unversioned names and use `lib` where nvcc expects `lib64`. FindCUDA cannot use
conda's layout. In both cases, `cudaguard link-toolkit` creates a usable toolkit.

cuDNN, NCCL and the HPC SDK's cuBLAS are installed outside the toolkit. If a project cannot find one,
cudaguard searches pip, conda and SDK layouts and environment modules for a copy that matches the build's CUDA
major version. The fix sets the project's own variables, such as `NCCL_LIBRARY`.

Visual Studio needs a CUDA toolset, which NVIDIA's installer adds only to the instances that it finds. Pass
`-T cuda=DIRECTORY` to use the toolkit's own copy, without administrator rights.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not simulation.machine.platform.models_builds:
        return missing_toolset(simulation, CODE)
    problems = list(_check_libraries(simulation)) or missing_headers(simulation, CODE)
    return itertools.chain(problems, extension_headers(simulation, CODE))


def _check_libraries(simulation: Simulation) -> Iterator[Problem]:
    nvcc_probe = simulation.nvcc_probe
    if not (nvcc_probe and nvcc_probe.nvcc_config.cmake.lookups):
        yield from _check_toolkit(simulation)
        return
    lookups, toolkit = Lookups(simulation, nvcc_probe), nvcc_probe.libraries
    yield from _check_toolkit(simulation, [each.stem for each in lookups.absent])
    yield from lookups.not_found(CODE)
    if not toolkit or _has_all(toolkit, nvcc_probe.nvcc_config.components):
        yield from lookups.not_installed(CODE)


def _check_toolkit(simulation: Simulation, add_ons: Iterable[str] = ()) -> Iterator[Problem]:
    """Yield problems for what the toolkit lacks. The install command also includes the `add_ons`."""
    nvcc_probe = simulation.nvcc_probe
    toolkit = nvcc_probe and nvcc_probe.libraries
    if not nvcc_probe or not toolkit or nvcc_probe.nvcc_config.cmake.vanished or nvcc_probe.is_detached:
        return
    if not nvcc_probe.toolkit and not toolkit.version:
        return  # no toolkit at all
    config, machine = nvcc_probe.nvcc_config, simulation.machine
    is_being_sought = config.components == ("cudart",) and not config.cmake.unfound
    if is_being_sought and is_hidden_from_find_cuda(machine, toolkit, config):
        message = f"FindCUDA cannot find the CUDA headers: they are not in {toolkit.root}/include"
        evidence = [Evidence("located in", directory) for directory in toolkit.include_dirs[:1]]
        yield problem(simulation, CODE, message, evidence, remedies=[switch_to(machine, toolkit, config)])
    if nvcc_probe.misses_cudart and toolkit.library("libcudart.so"):
        yield _wrapper_problem(simulation, toolkit)
    components = ("cudart",) if nvcc_probe.misses_cudart else config.components
    components += tuple(re.findall(r"cannot find -l(cudart_static|cudadevrt)", nvcc_probe.link_error))
    lacking = {name: files for name in components if (files := list(_lacks(toolkit, name)))}
    yield from _check_unfound(simulation, toolkit, [x for x in config.cmake.unfound if x[1] not in lacking])
    # A bare probe only guesses that the next build will use cuBLAS.
    is_certain = lacking.keys() - ({"cublas"} if simulation.input.is_whole_machine else set())
    if not lacking:
        return
    lacking |= {name: [catalog.file_of_component(name)] for name in add_ons}
    files = [file for each in lacking.values() for file in each]
    unlinked = [file for file in files if any(toolkit.fs.glob(x, f"{file}.*") for x in toolkit.library_dirs)]
    evidence = [Evidence("cause", f"only the versioned name {file}.* exists") for file in unlinked[:1]]
    if nvcc_probe.misses_cudart:
        evidence.append(Evidence("needed by", "the extension, which torch links with -lcudart"))
    elif is_wheels(toolkit):
        evidence.append(Evidence("cause", "NVIDIA's pip wheels use lib, but nvcc looks in lib64"))
    remedies: list[Remedy] = [(LinkToolkit(toolkit.nvcc),)] if unlinked == files else []
    absent = [
        catalog.file_of_component(name) for name, own in lacking.items() if not set(own) <= set(unlinked)
    ]
    ways = how_to_install(machine, toolkit, absent or files) if absent or not is_wheels(toolkit) else []
    ways += toolkit_modules(machine, lambda other: _has_all(other, lacking))
    yield problem(
        simulation,
        CODE,
        f"{toolkit.root} ({release(toolkit)}) lacks {', '.join(files)}",
        evidence,
        remedies=[*remedies, *switches(simulation, nvcc_probe), *new_toolkit(simulation, files)],
        alternatives=ways,
        symptom="cannot find -lcudart" if nvcc_probe.misses_cudart else None,
        severity="error" if is_certain else "warning",
        stage="link" if nvcc_probe.misses_cudart else "compile",
    )


def _wrapper_problem(simulation: Simulation, toolkit: Toolkit) -> Problem:
    """Return the problem that arises when torch infers the toolkit's root from an nvcc wrapper script."""
    home = os.path.dirname(os.path.dirname(toolkit.nvcc))
    return problem(
        simulation,
        CODE,
        f"torch treats {home} as the CUDA toolkit and cannot find libcudart.so there",
        [Evidence("cause", f"the nvcc there is only a wrapper for the nvcc in {toolkit.root}")],
        remedies=[(UseCompiler(f"{toolkit.root}/bin/nvcc", toolkit.root),)],
        symptom="cannot find -lcudart",
        stage="link",
    )


def _check_unfound(
    simulation: Simulation, toolkit: Toolkit, unfound: list[tuple[str, str]]
) -> Iterator[Problem]:
    """Yield a problem for libraries that the toolkit has but the project's find_library() missed."""
    paths = {
        variable: toolkit.library(catalog.file_of_component(component)) for variable, component in unfound
    }
    if edits := tuple(NameLibrary(variable, path) for variable, path in paths.items() if path):
        names = ", ".join(os.path.basename(edit.path) for edit in edits)
        yield problem(
            simulation,
            CODE,
            f"the project cannot find {names}: it does not search {os.path.dirname(edits[0].path)}",
            [Evidence("NOTFOUND", listed([edit.variable for edit in edits]))],
            remedies=[edits],
        )


def _lacks(toolkit: Toolkit, component: str) -> Iterator[str]:
    """Yield the files of one of FindCUDAToolkit's targets that the toolkit does not have."""
    file = catalog.file_of_component(component)
    found = toolkit.library(file)
    if not found or ("/stubs/" in found and not catalog.is_driver_library(file)):
        yield file
    if component in catalog.HEADERS and not _has_header(toolkit, catalog.HEADERS[component]):
        yield catalog.HEADERS[component]


def _has_all(toolkit: Toolkit, components: Iterable[str]) -> bool:
    return not any(file for name in components for file in _lacks(toolkit, name))


def _has_header(toolkit: Toolkit, header: str) -> bool:
    beside = (f"{os.path.dirname(each)}/include" for each in toolkit.library_dirs)
    directories = (*toolkit.include_dirs, *beside, "/usr/local/include", "/usr/include")
    return any(toolkit.fs.exists(f"{directory}/{header}") for directory in directories)
