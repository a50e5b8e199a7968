"""bitsandbytes, which opens the library that was built for torch's CUDA, and only logs a failure."""

import glob
import os
from collections.abc import Iterator

from ...host import read_text
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    host, after_torch, cuda = context.host, context.after_torch, context.torch_cuda
    code = context.start.python.locate("bitsandbytes/cextension.py")
    if not (code and after_torch and cuda):
        return
    prefix = f"{os.path.dirname(code)}/libbitsandbytes_cuda"
    wanted = host.env.get("BNB_CUDA_VERSION") or cuda.replace(".", "")
    if "BNB_CUDA_VERSION" not in host.env and "def _find_cuda_libs" in read_text(code):
        shipped = sorted(
            path[len(prefix) : -3] for path in glob.glob(f"{glob.escape(prefix)}{wanted[:2]}[0-9].so")
        )
        wanted = max((each for each in shipped if each <= wanted), default=next(iter(shipped), wanted))
    interpreter = after_torch.then("bitsandbytes on the GPU", "bitsandbytes")
    interpreter.on_first_use(interpreter.open(f"{prefix}{wanted}.so"))
    yield interpreter


HOOK = Hook("bitsandbytes", simulate)
