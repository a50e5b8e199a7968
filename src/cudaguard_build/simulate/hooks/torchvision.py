"""torchvision, which swallows a failed load of its operators, and then fails for the lack of them."""

from collections.abc import Iterator

from ...machine.versions import Version
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..torch_extensions import cuda_in_version_file, load_into_torch, refuse_other_cuda


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    if interpreter := load_into_torch(context, "import torchvision", "torchvision/_C"):
        code = context.machine.fs.read_text(context.start.python.locate("torchvision/extension.py") or "")
        refuse_other_cuda(context, interpreter, compares_minors="t_minor != tv_minor" in code)
        yield interpreter


def release_for(torch: Version) -> str | None:
    """Go by the pins on PyPI. From 0.29.1 on it uses torch's stable interface, and takes any later torch."""
    if torch[0] != 2:
        return None
    return "0.29.*" if torch[1] >= 14 else f"0.{torch[1] + 15}.{torch[2] + (torch[1] == 0)}"


HOOK = Hook("torchvision", simulate, built_for=cuda_in_version_file, release_for=release_for)
