"""torchvision, which ignores a failed load of its operators, and then fails because they are missing."""

from collections.abc import Iterator

from ...machine.versions import Version
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..torch_extensions import cuda_in_version_file, load_into_torch, refuse_other_cuda


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    if interpreter := load_into_torch(context, "import torchvision", "torchvision/_C"):
        code = context.source("torchvision/extension.py")
        refuse_other_cuda(context, interpreter, compares_minors="t_minor != tv_minor" in code)
        yield interpreter


def release_for(torch: Version) -> str | None:
    """Return the PyPI release for a torch. From 0.29.1 it uses the stable ABI and accepts any later one."""
    if torch[0] != 2:
        return None
    return "0.29.*" if torch[1] >= 14 else f"0.{torch[1] + 15}.{torch[2] + (torch[1] == 0)}"


HOOK = Hook("torchvision", simulate, built_for=cuda_in_version_file, release_for=release_for)
