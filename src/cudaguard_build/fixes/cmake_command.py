"""The command that reconfigures a build folder."""

import fnmatch
import os
from collections.abc import Iterator, Sequence

from ..inputs.cmake.build_dir import BuildFolder
from ..inputs.cmake.parent_process import Caller
from .plan import FromCache


def reconfigure_command(
    caller: Caller, folder: BuildFolder, arguments: Sequence[str]
) -> tuple[str | FromCache, ...]:
    on_path = os.path.realpath(caller.host.which("cmake") or "/")
    launches = f"{os.path.dirname(os.path.dirname(on_path))}/lib/*/site-packages/cmake/data/bin/cmake"
    is_same = on_path == os.path.realpath(folder.cmake) or fnmatch.fnmatch(folder.cmake, launches)
    program = "cmake" if is_same else folder.cmake
    return program, *_preset_options(caller, folder), "-S", folder.source, "-B", folder.path, *arguments


def _preset_options(caller: Caller, folder: BuildFolder) -> Iterator[str | FromCache]:
    """Yield the preset, and the user's own values for what it would otherwise reset."""
    if not caller.preset:
        return
    yield from ("--preset", caller.preset.name)
    yield from ("-G", folder.generator) if caller.names_generator else ()
    cache_file = f"{folder.path}/CMakeCache.txt"
    for name in caller.overrides:
        if name == "CMAKE_INSTALL_PREFIX":
            yield from ("--install-prefix", FromCache("", name, cache_file))
        else:
            yield FromCache(f"-D{name}=", name, cache_file)
