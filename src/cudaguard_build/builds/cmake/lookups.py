"""A project's failed searches for cuDNN, NCCL or a math library of the HPC SDK, with their variables."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ... import catalog
from ...cmake_files.build_dir import BuildDir
from ...cmake_files.module_dump import ModuleDump
from ...cmake_values import list_items
from ...local_files import read_text
from ...machine.machine import Machine
from ...machine.nvcc_config import CMakeState, Lookup, NvccConfig
from ...machine.toolkit import Toolkit
from .missing_libraries import names_in_calls, sought_libraries

_ERROR = re.compile(r"CMake Error(.*?)(?=CMake (?:Error|\w* ?Warning)|$)")
_SAYS_NOT_FOUND = re.compile(r"not ?found|(not|n't|unable to) find", re.IGNORECASE)
_LIST_FILE = re.compile(r"(\S+(?:\.cmake|\.txt)):\d+")


def of_failing_package(
    machine: Machine, directory: BuildDir, variables: Mapping[str, str]
) -> NvccConfig | None:
    """Return the lookup of a required find_package() that is failing, with the nvcc that is in use."""
    code = list(map(read_text, list_items(variables.get("LIST_FILES", ""))))
    lookups = tuple(_lookups(directory, [variables["CMAKE_FIND_PACKAGE_NAME"].lower()], code))
    return _config(machine, directory, lookups) if lookups else None


def with_lookups(
    config: NvccConfig | None, machine: Machine, directory: BuildDir, declared: ModuleDump, complaint: str
) -> NvccConfig | None:
    """Return the settings of a failed configure with the add-ons that CMake's errors say are not found."""
    paths = (os.path.join(directory.source, each) for each in _LIST_FILE.findall(complaint))
    code = [*declared.own_code(), *map(read_text, dict.fromkeys(paths))]
    unfound = config.cmake.unfound if config else ()
    missed = [each for each in _ERROR.findall(complaint) if _SAYS_NOT_FOUND.search(each)]
    words = [*(x for each in missed for x in _words(each)), *(name for _, name in unfound)]
    stems = [stem for stem in catalog.SOUGHT_ADD_ONS if any(stem in word for word in words)]
    if not (lookups := tuple(_lookups(directory, stems, code))):
        return config
    if not config:
        return _config(machine, directory, lookups)
    own = {pair for each in lookups for pair in each.libraries}
    return replace(
        config,
        components=tuple(x for x in config.components if x not in {name for _, name in own}),
        cmake=replace(
            config.cmake,
            unfound=tuple(pair for pair in unfound if pair not in own),
            lookups=(*config.cmake.lookups, *lookups),
        ),
    )


def named_in_errors(complaint: str, stem: str) -> bool:
    """Return whether one of CMake's errors names a library."""
    return any(stem.lower() in word for error in _ERROR.findall(complaint) for word in _words(error))


def _words(error: str) -> list[str]:
    """Return the words of an error in lower case, without the paths, which may contain any name."""
    return [word for word in error.lower().split() if "/" not in word]


def in_math_libs(toolkit: Toolkit, components: Iterable[str]) -> Iterator[Lookup]:
    """Yield a lookup for each target of FindCUDAToolkit that the HPC SDK has but CMake did not find."""
    for name in components:
        stem = name.removesuffix("_static")
        if "/math_libs/" in (toolkit.library(f"lib{name}.{'so' if name == stem else 'a'}") or ""):
            yield Lookup(stem, ((f"CUDA_{name}_LIBRARY", name),), ("CUDAToolkit_MATH_INCLUDE_DIR",))


def _config(machine: Machine, directory: BuildDir, lookups: tuple[Lookup, ...]) -> NvccConfig:
    names = ("CMAKE_CUDA_COMPILER", "CUDAToolkit_NVCC_EXECUTABLE", "CUDA_NVCC_EXECUTABLE")
    named = (directory.value(name).partition(";")[0] for name in names)
    nvcc = next((x for x in named if "nvcc" in os.path.basename(x)), machine.env.get("CUDACXX", "nvcc"))
    return NvccConfig(machine.which(nvcc), cmake=CMakeState(lookups=lookups))


def _lookups(directory: BuildDir, stems: Iterable[str], code: list[str]) -> Iterator[Lookup]:
    unset = [name for name, entry in directory.cache.items() if entry.value == f"{name}-NOTFOUND"]
    for stem in stems:
        headers = tuple(name for name in unset if _is_for_header(code, name, stem))
        sought = ((name, next(sought_libraries(code, name), "")) for name in unset)
        libraries = tuple(x for x in sought if x[1].startswith(stem) and _is_for_library(code, x[0]))
        values = (directory.value(name) for name in directory.cache if stem in name.lower())
        if libraries or headers:
            switches = _switches(code, stem) if libraries else ()
            yield Lookup(stem, libraries, headers, switches, tuple(filter(os.path.isabs, values)))


def _is_for_header(code: list[str], variable: str, stem: str) -> bool:
    if names := names_in_calls(code, "find_path", variable):
        return bool({f"{stem}.h", f"{stem}_version.h"}.intersection(names))
    return bool(re.fullmatch(rf"{stem}_inc\w*", variable.lower()))


def _is_for_library(code: list[str], variable: str) -> bool:
    return "_LIB" in variable.upper() or bool(names_in_calls(code, "find_library", variable))


def _switches(code: list[str], stem: str) -> tuple[tuple[str, str], ...]:
    """Return the options that the searching code tests before it accepts a shared library by its path."""
    searching = (text for text in code if re.search(rf"(?i)find_library\s*\([^)]*{stem}", text))
    tested = (name for text in searching for name in re.findall(r"\b(?i:if)\s*\((?:NOT)?\s*(\w+)\s*\)", text))
    own = (name for name in dict.fromkeys(tested) if stem in name.lower())
    options = (name for name in own if re.search(r"(SHARED|STATIC)(?!_LIBRAR)|^USE_\w+_PATH$", name))
    return tuple((name, "OFF" if "STATIC" in name else "ON") for name in options)
