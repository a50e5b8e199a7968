"""torchaudio, whose import opens its library and compares CUDA releases with torch."""

from collections.abc import Iterator

from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..torch_extensions import cuda_in_version_file, load_into_torch, refuse_other_cuda


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    files = "torchaudio/lib/libtorchaudio.", "torchaudio/lib/_torchaudio."
    if interpreter := load_into_torch(context, "import torchaudio", *files):
        code = context.source("torchaudio/_extension/utils.py")
        refuse_other_cuda(context, interpreter, compares_minors="ta_version != t_version" in code)
        yield interpreter


HOOK = Hook("torchaudio", simulate, built_for=cuda_in_version_file)
