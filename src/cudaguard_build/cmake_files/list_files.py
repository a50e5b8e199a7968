"""Searches a project's CMake code for what no property shows: custom commands, and add_definitions()."""

import re
from collections.abc import Iterator

from ..filesystem import LOCAL
from ..local_files import list_dir, read_text
from .build_dir import BuildDir
from .module_dump import ModuleDump

_COMMAND = re.compile(
    r"^[ \t]*(add_definitions|add_custom_(?:command|target)|cuda_compile\w*|cuda_wrap_srcs)\s*\(([^)]*)",
    re.IGNORECASE | re.MULTILINE,
)
_MENTIONS_CUDA = re.compile(r"nvcc|cuda_compiler|\.(cu|ptx|cubin|fatbin|optixir)\b", re.IGNORECASE)
# An architecture option, or a variable that expands to whole options and so may contain one.
_MAY_BE_AN_ARCHITECTURE = re.compile(r'(?<![^\s"])(--?(arch|gencode|code|gpu-|generate-code)|\$\{)')
_FLAG = re.compile(r'(?<![^\s"])-[^DU]')


def unreadable_commands(directory: BuildDir, declared: ModuleDump, compiles_cuda: bool) -> Iterator[str]:
    """Yield each command that may compile CUDA code, or may add an architecture to its compiles."""
    for path, is_in_project in list_files(directory, declared).items():
        # Packages such as torch bring macros for FindCUDA along, whether or not the project calls them.
        is_own = is_in_project and "/FindCUDA" not in path
        for name, arguments in _COMMAND.findall(read_text(path)):
            if name.lower() == "add_definitions":
                if compiles_cuda and _MAY_BE_AN_ARCHITECTURE.search(arguments):
                    yield f"add_definitions() in {path} may set an architecture"
            elif is_own and (name.lower().startswith("cuda_") or _MENTIONS_CUDA.search(arguments)):
                yield f"{path} may compile CUDA code with a custom command"


def has_unread_flags(directory: BuildDir, declared: ModuleDump) -> bool:
    """Return whether add_definitions() is given a flag other than a define, which no property shows."""
    commands = (
        pair for path in list_files(directory, declared) for pair in _COMMAND.findall(read_text(path))
    )
    return any(name.lower() == "add_definitions" and _FLAG.search(text) for name, text in commands)


def list_files(directory: BuildDir, declared: ModuleDump) -> dict[str, bool]:
    """Return the CMake files that the configure has read or may have read, except CMake's own.

    Each maps to whether it belongs to the project: in one of its directories, and not in a Python package.
    """
    paths = [*(f"{each}/CMakeLists.txt" for each in declared.directories), *declared.list_files]
    if not declared.is_armed_first:
        paths += (path for each in declared.directories for path in _scripts_near(each))
    cmakes_own = f"{directory.value('CMAKE_ROOT')}/Modules/"
    homes = (f"{directory.source}/", f"{directory.path}/", *(f"{each}/" for each in declared.directories))
    return {x: x.startswith(homes) and "-packages/" not in x for x in paths if not x.startswith(cmakes_own)}


def _scripts_near(directory: str) -> Iterator[str]:
    """Yield the files that a directory may have included before the guard was loaded."""
    for name in list_dir(directory):
        if name.endswith(".cmake"):
            yield f"{directory}/{name}"
        elif name.lower() in ("cmake", "cmakemodules", "cmake_modules"):
            for parent, _, names in LOCAL.walk(f"{directory}/{name}"):
                yield from (f"{parent}/{each}" for each in names if each.endswith(".cmake"))
