"""Finds the compiles of CUDA code that do not go through CMake's CUDA language, and so are not judged."""

import os
import re
from collections.abc import Iterator, Sequence

from ...coverage import Item
from ..model import Sources
from .build_dir import BuildFolder
from .commands import CustomCommand
from .module_dump import ModuleDump

# Options of nvcc, clang and nvc++ that only CUDA code is given.
CUDA_OPTION = re.compile(
    r"(?<![\w-])(-arch[= ;](sm_|compute_|native|all)|--?gencode|--generate-code|-x[ ;]?cu(da)?\b"
    r"|--cuda-gpu-arch|--offload-arch=sm_|-cuda\b|-gpu=cc)"
)
_NVCC = re.compile(r"""(?<![^/\s"';])nvcc[\w.-]*(?![^\s"';])""")
_COMPILED = (".o", ".obj", ".ptx", ".cubin", ".fatbin", ".optixir", ".a", ".so")
_CONFIGURE_STEP = re.compile(r"-stamp/(?:\w+/)?([^/]+)-configure$")
_CUDA_IS_ON = re.compile(r"-D(?!CUDAGUARD)\w*CUDA\w*(:\w+)?=(?!(?i:0|off|false|no)?(\s|$))")


def hidden_compiles(
    folder: BuildFolder, declared: ModuleDump, sources: Sequence[Sources], custom: Sequence[CustomCommand]
) -> Iterator[Item]:
    """Yield each as a skipped item."""
    compiler = folder.language_facts("CXX").get("COMPILER", "")
    if wrapper := _NVCC.search(f"{compiler} {folder.value('CMAKE_CXX_COMPILER_LAUNCHER')}"):
        yield Item(
            "compile", "build", "the C++ sources", f"they go through {wrapper[0]}, which is not followed"
        )
    else:
        for owner in dict.fromkeys(each.owner for each in sources if each.owner and each.language != "CUDA"):
            yield Item("compile", "target", owner, "CUDA code is compiled as C or C++, which is not followed")
    external = list(declared.external)
    for each in custom:
        if (step := _CONFIGURE_STEP.search(each.outputs[0])) and _CUDA_IS_ON.search(each.command):
            external.append(step[1])
        elif not step and (name := _compiled_by(each)):
            yield Item(
                "compile", "file", name, "a custom command compiles it, and its flags are not followed"
            )
    for name in dict.fromkeys(external):
        reason = "it is an ExternalProject, whose own configure is not guarded"
        yield from (Item(stage, "build", name, reason) for stage in ("compile", "link", "load"))


def _compiled_by(custom: CustomCommand) -> str | None:
    """Return the name of the CUDA source, or else of the output, of a command that compiles CUDA code."""
    named = [*custom.inputs, *custom.command.replace('"', " ").split()]
    source = next((each for each in named if each.endswith(".cu")), None)
    is_compile = _NVCC.search(custom.command) or CUDA_OPTION.search(custom.command)
    if is_compile or (source and any(each.endswith(_COMPILED) for each in custom.outputs)):
        return os.path.basename(source or custom.outputs[0])
    return None
