"""Reads nvcc's settings from the variables of a configure."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from ...architectures import from_clang_flags, from_cmake_list, from_nvcc_flags
from ...cmake_files.build_dir import LAUNCHER, BuildDir
from ...cmake_files.module_dump import ModuleDump
from ...cmake_values import is_on, list_items
from ...inputs.model import Sources
from ...inputs.nvcc_from_env import words
from ...local_files import read_text
from ...machine.compiler_arguments import host_compiler_in
from ...machine.machine import Machine
from ...machine.nvcc_architectures import built_architectures
from ...machine.nvcc_config import SHAPES_AN_EMPTY_KERNEL, CMakeLimit, CMakeState, NvccConfig, Route
from ...machine.nvcc_probe import has_a_profile
from ...machine.toolkits import toolkit_at
from ...machine.versions import headers_version, numbers
from ...protocol import Phase
from .architecture_variables import ARCHITECTURES, variables_naming
from .lookups import in_math_libs
from .missing_libraries import missing_components, unfound_libraries
from .nvcc_calls.call import NvccCall

LIBRARY_ENTRY = re.compile(r"CUDA_(\w+_LIBRARY|CUDART)")
_SUPPORTED_SINCE = {"all": (3, 23), "all-major": (3, 23), "native": (3, 24)}  # releases of CMake
_UNKNOWN_STANDARD = re.compile(r'dialect "CUDA(\d+)"|feature "cuda_std_(\d+)" is not known')


def of_failed_configure(
    machine: Machine,
    directory: BuildDir,
    phase: Phase = Phase.ENABLE,
    variables: Mapping[str, str] = {},
    *,
    needs_cuda: bool = True,
) -> NvccConfig:
    """Read nvcc's settings from a configure that failed before CUDA was enabled or found."""

    def value(name: str) -> str:
        text = variables.get(name) or directory.value(name)
        return "" if text.endswith("NOTFOUND") else text

    if phase is Phase.FIND_CUDA:
        return NvccConfig(
            nvcc=value("CUDA_NVCC_EXECUTABLE") or None,
            root=value("CUDA_TOOLKIT_ROOT_DIR") or None,
            components=("cudart",),
            required=needs_cuda,
            routes=frozenset([Route.FIND_CUDA]),
        )
    is_finding = phase is Phase.FIND
    named = value("CUDAToolkit_NVCC_EXECUTABLE") if is_finding else ""
    named = named or value("CMAKE_CUDA_COMPILER").partition(";")[0]
    if phase is Phase.END_WITHOUT_CUDA:  # check_language() has forgotten which one it tried
        named = named or machine.env.get("CUDACXX") or machine.which("nvcc") or ""
    flags = value("CMAKE_CUDA_FLAGS") or machine.env.get("CUDAFLAGS", "")
    listed = value(ARCHITECTURES) or machine.env.get("CUDAARCHS", "")
    cmake = variables.get("CMAKE_VERSION", "4")
    is_unknown = not is_finding and numbers(cmake) < _SUPPORTED_SINCE.get(listed, ())
    is_clang = "clang" in os.path.basename(named)
    if is_clang and (root := value("CMAKE_CUDA_COMPILER_LIBRARY_ROOT")):
        flags = shlex.join([*words(flags), f"--cuda-path={root}"])
    architectures = [(arch, ARCHITECTURES) for arch in from_cmake_list(listed)]
    architectures += [(arch, "CMAKE_CUDA_FLAGS") for arch in from_nvcc_flags(flags)]
    toolkit_root = value("CUDAToolkit_ROOT") or machine.env.get("CUDAToolkit_ROOT") or None
    is_chosen = directory.value(ARCHITECTURES) or machine.env.get("CUDAARCHS") or "arch" in flags
    return NvccConfig(
        nvcc=(machine.which(named) or named) if named else None,
        host_compiler=value("CMAKE_CUDA_HOST_COMPILER") or machine.env.get("CUDAHOSTCXX") or None,
        flags=words(flags),
        architectures=() if is_finding else tuple(architectures),
        native="refused" if listed == "native" and is_unknown else None,
        root=toolkit_root if is_finding else None,
        components=("cudart",),
        compiles=not is_finding or not has_a_profile(machine, named),
        required=needs_cuda,
        is_clang=is_clang,
        cmake=CMakeState(
            launcher=tuple(list_items(value(LAUNCHER) or machine.env.get(LAUNCHER, ""))),
            limit=CMakeLimit(cmake, listed) if is_unknown else _unknown_standard(phase, variables, is_clang),
            links=phase is Phase.ENABLE and (any(from_cmake_list(listed)) or numbers(cmake) >= (3, 25)),
            vanished=_vanished(directory),
            has_default_architectures=not is_chosen,
        ),
    )


def _unknown_standard(phase: Phase, variables: Mapping[str, str], is_clang: bool) -> CMakeLimit | None:
    """Return the limit of a CMake that is about to test nvcc with C++20, and has no option for that."""
    cmake = variables.get("CMAKE_VERSION", "4")
    is_required = is_on(variables.get("CMAKE_CUDA_STANDARD_REQUIRED", ""))
    is_asked = is_required and variables.get("CMAKE_CUDA_STANDARD") == "20"
    is_known = is_clang or numbers(cmake) >= (3, 25, 2) or "CMAKE_CUDA20_STANDARD_COMPILE_OPTION" in variables
    return CMakeLimit(cmake, "20") if phase is Phase.ENABLE and is_asked and not is_known else None


def set_by_the_project(directory: BuildDir, variables: Mapping[str, str]) -> frozenset[str]:
    """Return the variables that a plain set() hides from the cache, so that a -D would change nothing."""
    code = "\n".join(map(read_text, list_items(variables.get("LIST_FILES", ""))))

    def is_a_default(name: str) -> bool:
        unless_given = rf'NOT\s+(DEFINED\s+)?{name}\b|\b{name}}}?"?\s+STREQUAL\s+""'
        return not directory.value(name) and bool(re.search(unless_given, code))

    names = (ARCHITECTURES, "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR")
    differing = (name for name in names if variables.get(name) not in (None, directory.value(name)))
    return frozenset(name for name in differing if not is_a_default(name))


def of_targets(
    machine: Machine,
    directory: BuildDir,
    cuda: Mapping[str, str],
    sources: list[Sources],
    calls: Sequence[NvccCall] = (),
) -> NvccConfig | None:
    """Read nvcc's settings from a configure that succeeded.

    `cuda` is what CMake recorded about the CUDA language, and `calls` are the nvcc calls that bypass it.
    """
    vanished = _vanished(directory)
    if not cuda.get("COMPILER") and not calls:
        return NvccConfig(None, required=False, cmake=CMakeState(vanished=vanished)) if vanished else None
    compiled = [each for each in sources if each.language == "CUDA"]
    owners = {each.owner for each in compiled}
    if calls and owners <= {call.owner for call in calls} and cuda.get("COMPILER") != calls[0].nvcc:
        cuda = {}  # the language is enabled, and another compiler does the work
    is_clang = cuda.get("COMPILER_ID", "NVIDIA") != "NVIDIA"
    nvcc = cuda.get("COMPILER") or calls[0].nvcc
    ask = partial(built_architectures, machine, nvcc, cuda.get("HOST_COMPILER"))
    parse = cache(lambda flags: tuple(from_clang_flags(flags) if is_clang else ask(words(flags))))
    architectures = tuple(dict.fromkeys((arch, x.owner) for x in compiled for arch in parse(x.flags)))
    is_native = any("-arch=native" in each.flags for each in compiled)
    # CMake refuses `native` if its own GPU detection found nothing.
    is_refused = directory.value(ARCHITECTURES) == "native" and cuda.get("ARCHITECTURES_NATIVE") == ""
    variables = variables_naming(directory, [arch for arch, _ in architectures], is_native)
    clang_root = is_clang and cuda.get("COMPILER_LIBRARY_ROOT")
    config = NvccConfig(
        nvcc=nvcc,
        host_compiler=cuda.get("HOST_COMPILER") or None,
        flags=(f"--cuda-path={clang_root}",) if clang_root else (),
        architectures=architectures,
        targets=tuple(dict.fromkeys(each.owner for each in compiled)),
        optional=frozenset(owners - {x.owner for x in compiled if not x.optional}),
        native=("refused" if is_refused else "warned") if is_native else None,
        is_clang=is_clang,
        routes=frozenset(call.route for call in calls),
        cmake=CMakeState(
            remembered=cuda.get("COMPILER_VERSION"),
            vanished=vanished,
            architecture_variables=variables,
            has_default_architectures=not variables,
        ),
    )
    return config if is_clang else _with_trial(machine, config, compiled, calls, is_tested=bool(cuda))


def _with_trial(
    machine: Machine, config: NvccConfig, compiled: list[Sources], calls: Sequence[NvccCall], is_tested: bool
) -> NvccConfig:
    """Ask for a trial compile if a host compiler is used that CMake has not tried with this nvcc."""
    uses = [(call.flags, call.is_default) for call in calls]
    naming_one = (each for each in compiled if "-ccbin" in each.flags or "--compiler-bindir" in each.flags)
    uses += [(words(each.flags), not each.optional) for each in naming_one]
    untried: dict[str | None, tuple[tuple[str, ...], bool]] = {}
    for flags, is_default in sorted(uses, key=lambda use: not use[1]):
        untried.setdefault(host_compiler_in(flags), (flags, is_default))
    if is_tested:
        untried.pop(config.host_compiler, None)
    if not untried:
        return config
    (host_compiler, (flags, is_default)), *others = untried.items()
    return replace(
        config,
        host_compiler=host_compiler,
        flags=tuple(x for x in flags if SHAPES_AN_EMPTY_KERNEL.fullmatch(x) or _is_cuda_include(machine, x)),
        compiles=True,
        required=is_default,
        untried_host_compilers=tuple(name or "gcc" for name, _ in others),
    )


def _is_cuda_include(machine: Machine, flag: str) -> bool:
    """Return whether a flag is an -I without which an nvcc that is a lone symlink would fail."""
    return flag.startswith("-I") and bool(headers_version(machine, flag[2:]))


def from_failure(
    machine: Machine, directory: BuildDir, declared: ModuleDump, complaint: str
) -> NvccConfig | None:
    """Read nvcc's settings if generating has failed on a missing CUDA library, a standard or `native`."""
    if standard := _UNKNOWN_STANDARD.search(complaint):
        limit = CMakeLimit(os.path.basename(directory.compiler_files), standard[1] or standard[2])
        config = of_failed_configure(machine, directory)
        return replace(config, components=(), compiles=False, cmake=replace(config.cmake, limit=limit))
    missing, unfound = missing_components(declared, complaint), unfound_libraries(declared, complaint)
    if not (missing or unfound or re.search(r"no (NVIDIA )?GPU was detected", complaint)):
        return None
    uses_old_module = directory.value("CUDA_NVCC_EXECUTABLE") and not directory.language_facts("CUDA")
    nvcc_config = of_failed_configure(machine, directory, Phase.FIND_CUDA if uses_old_module else Phase.FIND)
    binaries = directory.value("CUDAToolkit_BIN_DIR")
    root = os.path.dirname(binaries) if binaries else nvcc_config.root
    home = root or os.path.dirname(os.path.dirname(nvcc_config.nvcc or ""))
    if home and (unknown := _unknown_component(machine, directory, home, missing)):
        limit = CMakeLimit(os.path.basename(directory.compiler_files), f"CUDA::{unknown}")
        return replace(nvcc_config, components=(), cmake=replace(nvcc_config.cmake, limit=limit))
    lookups = tuple(in_math_libs(toolkit_at(machine, root), missing)) if root else ()
    is_complete = root and missing and all(toolkit_at(machine, root).library(f"lib{x}.so") for x in missing)
    if is_complete and not (unfound or lookups):
        return None  # the toolkit is complete, so CMake has looked elsewhere
    components = tuple(dict.fromkeys([*missing, *(name for _, name in unfound)]))
    return replace(
        nvcc_config,
        components=components,
        root=root,
        native=None if components else "refused",
        cmake=replace(nvcc_config.cmake, unfound=unfound, lookups=lookups),
    )


def _unknown_component(
    machine: Machine, directory: BuildDir, root: str, missing: Sequence[str]
) -> str | None:
    """Return a library that the toolkit has, and that this CMake's FindCUDAToolkit does not mention."""
    module = read_text(f"{directory.value('CMAKE_ROOT')}/Modules/FindCUDAToolkit.cmake")
    files = {each: f"lib{each}{'.a' if each.endswith('_static') else '.so'}" for each in missing}
    installed = (name for name, file in files.items() if toolkit_at(machine, root).library(file))
    return next((each for each in installed if module and each not in module), None)


def _vanished(directory: BuildDir) -> tuple[str, ...]:
    names = ["CUDAToolkit_BIN_DIR", *filter(LIBRARY_ENTRY.fullmatch, directory.cache)]
    if os.path.exists(f"{directory.path}/CMakeCache.txt"):
        names.insert(0, "CMAKE_CUDA_COMPILER")
    paths = (directory.value(name).partition(";")[0] for name in names)
    return tuple(path for path in paths if os.path.isabs(path) and not os.path.exists(path))
