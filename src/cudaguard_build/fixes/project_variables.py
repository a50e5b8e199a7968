"""The variables through which one project takes its architectures, its host compiler or its toolkit.

They have no standard names outside CMake's CUDA language, so each likely one is a Choice to rehearse.
"""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..architectures import GpuArch, as_cmake_list, from_nvcc_flags, without_architectures
from ..builds.cmake.architecture_variables import ARCHITECTURES, ITEM, NAMES_ARCHITECTURES, ONE_GPU
from ..builds.cmake.project import Project
from ..edits import AddCudaFlag, SetArchitectures, UseCompiler, UseHostCompiler
from ..machine.nvcc_config import NvccConfig, Route
from ..machine.toolkits import variables_to_call
from .apply import with_flags

NvccEdit = SetArchitectures | UseHostCompiler | AddCudaFlag | UseCompiler
_MAX_CHOICES = 6  # each costs a configure
_READ_IF_GIVEN = re.compile(r"(?i:if)\s*\(\s*(?:NOT\s+)?(?:DEFINED\s+)?(\w+)[\s)]")
_LETS_THE_PROJECT_CHOOSE = ("", "auto", "all", "common", "native")


class Choice(NamedTuple):
    defines: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}  # of the environment


def choices(edit: NvccEdit, project: Project, config: NvccConfig) -> list[Choice]:
    """Return the ways in which this project might be made to follow an edit, the likeliest first."""
    match edit:
        case SetArchitectures():
            found: Iterator[Choice] = map(Choice, _architectures(edit.architectures, project, config))
        case UseHostCompiler():
            found = _host_compiler(edit.path, project, config)
        case AddCudaFlag():
            found = _flags([edit.flag], project, config)
        case UseCompiler():
            found = iter([_toolkit(edit, project, config)])
    return list(itertools.islice(found, _MAX_CHOICES))


def follows(config: NvccConfig | None, edit: NvccEdit) -> bool:
    """Return whether a build does what an edit asks for."""
    if not config or not config.nvcc:
        return False
    match edit:
        case SetArchitectures():
            built = {arch.number for arch, _ in config.architectures}
            return not config.native and built >= {arch.number for arch in edit.architectures}
        case UseHostCompiler():
            return os.path.realpath(config.host_compiler or "/") == os.path.realpath(edit.path)
        case AddCudaFlag():
            return edit.flag in config.flags
        case UseCompiler():
            return os.path.realpath(config.nvcc) == os.path.realpath(edit.nvcc)


def _architectures(
    wanted: Sequence[GpuArch], project: Project, config: NvccConfig
) -> Iterator[dict[str, str]]:
    value = project.directory.value
    for name in config.cmake.architecture_variables:
        if "FLAGS" in name.upper():
            yield {name: _with_architecture_flags(name, value(name), wanted)}
        elif match := ONE_GPU.fullmatch(name):
            options = filter(None, map(ONE_GPU.fullmatch, project.directory.cache))
            numbers = {arch.number for arch in wanted}
            alike = (each[0] for each in options if each[1] == match[1] and {int(each[2])} == numbers)
            yield from ({name: "OFF", other: "ON"} for other in alike)
        elif name != ARCHITECTURES:
            yield {name: _in_the_style_of(value(name), wanted)}
    has_language = bool(project.directory.language_facts("CUDA"))
    if has_language:
        yield {ARCHITECTURES: as_cmake_list(wanted)}
    for name in _unset_variables(project):
        styles = ("8.6", "86") if Route.FIND_CUDA in config.routes else ("86", "8.6")
        if name != ARCHITECTURES:
            yield from ({name: _in_the_style_of(style, wanted)} for style in styles)
        elif not has_language:
            yield {name: as_cmake_list(wanted)}


def _unset_variables(project: Project) -> list[str]:
    """Return the architecture variables that the project reads if set, like CTranslate2's CUDA_ARCH_LIST."""
    names = [name for text in project.declared.own_code() for name in _READ_IF_GIVEN.findall(text)]
    names += (x for x, entry in project.directory.cache.items() if entry.type in ("STRING", "UNINITIALIZED"))
    return [
        name
        for name in dict.fromkeys(names)
        if NAMES_ARCHITECTURES.search(name) and re.search("(?i)CUDA|GPU|NVCC|COMPUTE", name)
        if project.directory.value(name).lower() in _LETS_THE_PROJECT_CHOOSE
        and not name.startswith("CUDAGUARD")
    ]


def _in_the_style_of(example: str, wanted: Sequence[GpuArch]) -> str:
    item = ITEM.search(example)
    prefix, dot = (item[1] or "", item[3]) if item else ("", "")
    separator = next((each for each in ";, " if each in example.strip()), ";")
    ordered = sorted({(arch.number, arch.suffix) for arch in wanted})
    return separator.join(f"{prefix}{number // 10}{dot}{number % 10}{suffix}" for number, suffix in ordered)


def _with_architecture_flags(name: str, old: str, wanted: Sequence[GpuArch]) -> str:
    separator = ";" if ";" in old or name.startswith("CUDA_NVCC_FLAGS") else " "
    flags = [f"-gencode=arch=compute_{arch.name},code={arch}" for arch in wanted]
    if set(wanted) <= set(from_nvcc_flags(single := f"-arch=sm_{wanted[0].name}")):
        flags = [single]  # a wrapper may take only one
    return separator.join([*without_architectures(old.replace(";", " ").split()), *flags])


def _host_compiler(path: str, project: Project, config: NvccConfig) -> Iterator[Choice]:
    for name, entry in project.directory.cache.items():
        is_in_use = entry.value == config.host_compiler and entry.type != "INTERNAL"
        if is_in_use and re.search("HOST|CCBIN", name) and not name.startswith("CMAKE_"):
            yield Choice({name: path})
    if Route.WRAPPER in config.routes:
        yield Choice(variables={"NVCC_WRAPPER_DEFAULT_COMPILER": path})  # for Kokkos's nvcc_wrapper
    yield from _flags(["-ccbin", path], project, config)


def _flags(flags: list[str], project: Project, config: NvccConfig) -> Iterator[Choice]:
    if Route.FIND_CUDA in config.routes:
        old = project.directory.value("CUDA_NVCC_FLAGS")
        yield Choice({"CUDA_NVCC_FLAGS": ";".join(filter(None, [old, *flags]))})
    appended = with_flags(project.machine.env.get("NVCC_APPEND_FLAGS", ""), flags)
    yield Choice(variables={"NVCC_APPEND_FLAGS": appended})


def _toolkit(edit: UseCompiler, project: Project, config: NvccConfig) -> Choice:
    """Return the choice that redirects each variable that points to the current toolkit."""
    cache, machine = project.directory.cache, project.machine
    own = (name for name, entry in cache.items() if entry.value == config.nvcc and entry.type != "INTERNAL")
    defines = {name: edit.nvcc for name in own if not name.startswith(("CUDAToolkit_", "CUDA_NVCC_"))}
    if Route.FIND_CUDA in config.routes:
        defines["CUDA_TOOLKIT_ROOT_DIR"] = edit.root
    if "CUDAToolkit_BIN_DIR" in cache:
        defines["CUDAToolkit_ROOT"] = edit.root
    if defines and Route.WRAPPER not in config.routes:
        return Choice(defines)
    return Choice(defines, variables_to_call(machine, edit.nvcc, edit.root))
