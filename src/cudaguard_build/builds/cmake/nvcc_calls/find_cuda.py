"""Reads the script that FindCUDA writes for each CUDA source."""

import os
import re
from collections.abc import Sequence

from ....inputs.code import Compile
from ....local_files import read_text
from ....machine.compiler_arguments import host_compiler_in
from ....machine.nvcc_config import Route
from .call import NvccCall

_SET = re.compile(r"^set\((\w+) (.*?)\)(?: *#.*)?$", re.MULTILINE)
_ITEM = re.compile(r'"([^"]*)"|([^\s;"]+)')


def read_find_cuda(step: Sequence[str], directory: str) -> NvccCall | None:
    """Return the call that a step makes if it runs such a script. `directory` is where it runs."""
    if "-P" not in step[:-1] or "_generated_" not in (script := step[step.index("-P") + 1]):
        return None
    script = os.path.join(directory, script)
    values = dict(_SET.findall(read_text(script).partition("\nmacro(")[0]))

    def items(name: str) -> list[str]:
        text = values.get(name, "").replace("[==[", "").replace("]==]", "")
        return [word for pair in _ITEM.findall(text) if (word := "".join(pair))]

    target = re.match(r"(.*/CMakeFiles/([^/]+)\.dir)/", script)
    if not target or not items("CUDA_NVCC_EXECUTABLE"):
        return None
    chosen = (word.partition("=")[2] for word in step if word.startswith("build_configuration"))
    configuration = (next(chosen, "") or "Debug").upper()
    flags = items("CUDA_NVCC_FLAGS") + items(f"CUDA_NVCC_FLAGS_{configuration}")
    flags += (f"-I{each}" for each in items("CUDA_NVCC_INCLUDE_DIRS"))
    flags += (f"-D{each}" for each in items("CUDA_NVCC_COMPILE_DEFINITIONS"))
    if not host_compiler_in(flags) and (default := items("CUDA_HOST_COMPILER")):
        flags += ["-ccbin", default[0]]
    nvcc = items("CUDA_NVCC_EXECUTABLE")[0]
    host_flags = items("CMAKE_HOST_FLAGS") + items(f"CMAKE_HOST_FLAGS_{configuration}")
    format_flags = (each for each in items("format_flag") if each != "-c")
    options = [*items("cuda_language_flag"), *format_flags, *items("nvcc_flags")]
    options += ["-Xcompiler", "".join(f',"{each}"' for each in host_flags)] if host_flags else []
    sources = tuple(items("source_file"))
    command = Compile(target[2], "CUDA", (), nvcc, (*options, *flags, "-DNVCC"), directory, sources)
    # The script leaves escapes for CMake to undo.
    is_exact = not any("\\" in each or "$" in each for each in command.flags)
    call = NvccCall(Route.FIND_CUDA, target[2], nvcc, tuple(flags), os.path.normpath(target[1]))
    return call._replace(compile=command) if is_exact else call
