"""llama-cpp-python, which opens libllama.so with ctypes."""

import os
import shlex
from collections.abc import Iterator, Sequence

from ..hook import Hook, ImportContext
from ..interpreter import Interpreter


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    host, start = context.host, context.start
    code = start.python.locate("llama_cpp/llama_cpp.py")
    if code:
        folder = os.path.dirname(code)
        paths = [f"{folder}/lib/libllama.so", f"{folder}/libllama.so"]
        if override := host.env.get("LLAMA_CPP_LIB_PATH"):
            paths = [host.absolute(f"{override}/libllama.so")]
        interpreter = start.then("import llama_cpp", "llama-cpp-python")
        interpreter.must_open(next(filter(os.path.exists, paths), paths[0]))
        yield interpreter


def rebuild_command(options: Sequence[str]) -> str:
    """Return the command that builds it with CUDA. The flags keep pip from reusing the old wheel."""
    arguments = shlex.quote(" ".join(["-DGGML_CUDA=on", *options]))
    return (
        f"env CMAKE_ARGS={arguments} pip install --force-reinstall --no-deps --no-cache-dir llama-cpp-python"
    )


HOOK = Hook("llama-cpp-python", simulate, rebuild_command=rebuild_command)
