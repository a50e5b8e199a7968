"""vLLM. `import vllm` loads none of its kernels; its CUDA platform does."""

import re
from collections.abc import Iterator

from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..torch_extensions import load_into_torch


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    code = context.source("vllm/platforms/cuda.py")
    modules = re.findall(r"^import vllm\.(_\w+)", code, re.MULTILINE) or ["_C"]
    if interpreter := load_into_torch(context, "vLLM", *(f"vllm/{each}." for each in modules)):
        paths = [each.resolution.root.path for each in interpreter.outcomes]
        interpreter.statement = "import torch" + "".join(f"; torch.ops.load_library({x!r})" for x in paths)
        yield interpreter


HOOK = Hook("vllm", simulate)
