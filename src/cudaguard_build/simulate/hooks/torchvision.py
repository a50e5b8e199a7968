"""torchvision, which ignores a failed load of its operators, and then fails because they are missing."""

from collections.abc import Iterator

from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..torch_extensions import cuda_in_version_file, load_into_torch, refuse_other_cuda


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    if interpreter := load_into_torch(context, "import torchvision", "torchvision/_C"):
        code = context.source("torchvision/extension.py")
        refuse_other_cuda(context, interpreter, compares_minors="t_minor != tv_minor" in code)
        yield interpreter


HOOK = Hook("torchvision", simulate, built_for=cuda_in_version_file)
