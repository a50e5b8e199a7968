"""One call of nvcc, and the patterns that recognize one."""

import re
from typing import NamedTuple

from ....inputs.code import Compile
from ....machine.nvcc_config import Route

# Options of nvcc, clang and nvc++ that only CUDA code is given.
CUDA_OPTION = re.compile(
    r"(?<![\w-])(-arch[= ;](sm_|compute_|native|all)|--?gencode|--generate-code|-x[ ;]?cu(da)?\b"
    r"|--cuda-gpu-arch|--offload-arch=sm_|-cuda\b|-gpu=cc)"
)
# A word that ends with nvcc, or with the name of a wrapper such as nvcc_wrapper.
NAMES_NVCC = re.compile(r"""(?<![^\s"';=])(?:[^\s"';=]*/)?nvcc[\w.-]*(?![^\s"';])""")


class NvccCall(NamedTuple):
    route: Route
    owner: str  # the target, or else the source file
    nvcc: str
    flags: tuple[str, ...]  # with -ccbin, wherever the host compiler was chosen
    object_dir: str = ""  # where its object file goes, if it writes one
    is_default: bool = True
    compile: Compile | None = None  # the whole command, where it compiles one source
