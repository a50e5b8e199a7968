"""Spells the command that reconfigures a build folder."""

import fnmatch
import os
import shlex
from collections.abc import Iterator, Sequence

from ..inputs.cmake.build_dir import BuildFolder
from ..inputs.cmake.parent_process import Caller


def reconfigure_command(caller: Caller, folder: BuildFolder, arguments: Sequence[str]) -> str:
    on_path = os.path.realpath(caller.host.which("cmake") or "/")
    launches = f"{os.path.dirname(os.path.dirname(on_path))}/lib/*/site-packages/cmake/data/bin/cmake"
    is_same = on_path == os.path.realpath(folder.cmake) or fnmatch.fnmatch(folder.cmake, launches)
    program = "cmake" if is_same else shlex.quote(folder.cmake)
    rest = shlex.join(["-S", folder.source, "-B", folder.path, *arguments])
    return " ".join([program, *_preset_options(caller, folder), rest])


def _preset_options(caller: Caller, folder: BuildFolder) -> Iterator[str]:
    """A preset resets what the user overrode. Those values may be secrets, so the shell reads them back."""
    if not caller.preset:
        return
    yield shlex.join(
        ["--preset", caller.preset.name, *(["-G", folder.generator] if caller.names_generator else [])]
    )
    for name in caller.overrides:
        program = f"s/^{name.replace('.', '[.]').replace('/', '[/]')}:[A-Z]*=//p"
        value = f'"$(sed -n {shlex.join([program, f"{folder.path}/CMakeCache.txt"])})"'
        yield (
            f"--install-prefix {value}"
            if name == "CMAKE_INSTALL_PREFIX"
            else shlex.quote(f"-D{name}=") + value
        )
