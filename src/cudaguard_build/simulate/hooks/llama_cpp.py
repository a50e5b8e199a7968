"""llama-cpp-python, which opens libllama.so with ctypes."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ...formats.elf.binary import Binary
from ...machine.machine import read_text
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter

# conda-forge ships the library in a package of its own, and patches the code to try its bare name as well.
_FALLS_BACK_TO_NAME = re.compile(r'^\s*f"lib\{\w+\}\.so",', re.MULTILINE)


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    machine, start = context.machine, context.start
    code = start.python.locate("llama_cpp/llama_cpp.py")
    if code:
        directory = os.path.dirname(code)
        paths = [f"{directory}/lib/libllama.so", f"{directory}/libllama.so"]
        if override := machine.env.get("LLAMA_CPP_LIB_PATH"):
            paths = [machine.absolute(f"{override}/libllama.so")]
        interpreter = start.then("import llama_cpp", "llama-cpp-python")
        path = next(filter(os.path.exists, paths), None)
        if not path and _FALLS_BACK_TO_NAME.search(read_text(f"{directory}/_ctypes_extensions.py")):
            # dlopen uses the search path of its caller, and conda gives ctypes one to the environment.
            caller = _ctypes_module(start)
            found = start.process.find("libllama.so", caller).found
            path = found.path if found else None
        interpreter.must_open(path or paths[0])
        yield interpreter


def _ctypes_module(start: Interpreter) -> Binary:
    """Return the extension module behind ctypes, or the interpreter if that is built in."""
    prefix = os.path.dirname(os.path.dirname(start.python.program))
    major, minor = start.python.version[:2]
    module = start.files.open(f"{prefix}/lib/python{major}.{minor}/lib-dynload/_ctypes{start.python.suffix}")
    return module if isinstance(module, Binary) else start.process.started.root


def rebuild_command(options: Sequence[str]) -> str:
    """Return the command that builds it with CUDA. The flags keep pip from reusing the old wheel."""
    arguments = shlex.quote(" ".join(["-DGGML_CUDA=on", *options]))
    return (
        f"env CMAKE_ARGS={arguments} pip install --force-reinstall --no-deps --no-cache-dir llama-cpp-python"
    )


HOOK = Hook("llama-cpp-python", simulate, rebuild_command=rebuild_command)
