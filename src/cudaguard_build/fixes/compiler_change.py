"""Changes of the CUDA compiler. They are tried on the model: a rehearsal would wipe the cache."""

from collections.abc import Sequence
from dataclasses import replace

from ..architectures import Code, as_cmake_list, from_cmake_list
from ..edits import AddCudaFlag, Edit, SetArchitectures, UseCompiler, UseHostCompiler
from ..host import Host
from ..inputs.cmake.build_dir import BuildFolder
from ..inputs.cmake.nvcc_from_cache import ARCHITECTURES
from ..system.nvcc_config import Setup
from .apply import with_flags

# An internal of CMake: without it, a new compiler makes CMake drop the whole cache. A test pins it.
DETECT_AGAIN = "-UCMAKE_PLATFORM_INFO_INITIALIZED"


def setup_after(setup: Setup, edits: Sequence[Edit]) -> Setup:
    for edit in edits:
        match edit:
            case UseCompiler():
                components = tuple(dict.fromkeys(["cudart", *setup.components]))
                setup = replace(setup, nvcc=edit.nvcc, root=edit.root, components=components)
                setup = replace(setup, compiles=True, remembered=None, vanished=(), is_clang=False)
            case UseHostCompiler():
                setup = replace(setup, host_compiler=edit.path)
            case AddCudaFlag():
                setup = replace(setup, flags=(*setup.flags, edit.flag))
            case SetArchitectures():
                others = (pair for pair in setup.codes if pair[1] != ARCHITECTURES)
                setup = replace(
                    setup, codes=(*others, *((code, ARCHITECTURES) for code in edit.codes)), native=None
                )
    return setup


def as_if_from_the_cache(setup: Setup, folder: BuildFolder) -> Setup:
    """Credit CMAKE_CUDA_ARCHITECTURES with the targets' architectures, unless they are seen to ignore it."""
    cached = set(from_cmake_list(folder.value(ARCHITECTURES)))
    by_owner: dict[str, set[Code]] = {}
    for code, owner in setup.codes:
        by_owner.setdefault(owner, set()).add(code)
    follows = {owner for owner, codes in by_owner.items() if not cached or codes == cached}
    return replace(
        setup, codes=tuple((code, ARCHITECTURES if x in follows else x) for code, x in setup.codes)
    )


def compiler_defines(host: Host, folder: BuildFolder, edits: Sequence[Edit]) -> dict[str, str]:
    defines: dict[str, str] = {}
    for edit in edits:
        match edit:
            case UseCompiler():
                defines.update(CMAKE_CUDA_COMPILER=edit.nvcc, CUDAToolkit_ROOT=edit.root)
            case UseHostCompiler():
                defines["CMAKE_CUDA_HOST_COMPILER"] = edit.path
            case AddCudaFlag():
                flags = folder.value("CMAKE_CUDA_FLAGS") or host.env.get("CUDAFLAGS", "")
                defines["CMAKE_CUDA_FLAGS"] = with_flags(flags, [edit.flag])
            case SetArchitectures():
                defines[ARCHITECTURES] = as_cmake_list(edit.codes)
    return defines


def forgetting(folder: BuildFolder, defines: dict[str, str]) -> list[str]:
    """The -U options without which those defines do nothing, or drop the user's own."""
    if not defines.keys() & {"CMAKE_CUDA_COMPILER", "CMAKE_CUDA_HOST_COMPILER"}:
        return []
    # CMake caches the old compiler's default architecture as a STRING; one from -D has no type.
    entry = folder.cache.get(ARCHITECTURES)
    is_default = (
        entry
        and entry.type == "STRING"
        and entry.value in ("30", "52", "75")
        and ARCHITECTURES not in defines
    )
    return [DETECT_AGAIN, *([f"-U{ARCHITECTURES}"] if is_default else [])]
