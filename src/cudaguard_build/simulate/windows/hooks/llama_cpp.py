"""llama-cpp-python, which opens llama.dll with winmode=0. So PATH counts, and its added directories do not."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....inputs.wheel import SEARCHES_PATH
from ....machine.machine import read_text
from ....platforms.windows.loader import Flags
from ....platforms.windows.toolkits import dll_dirs
from ...hook import Hook, ImportContext
from ...interpreter import Interpreter
from ...outcome import Effect, Outcome
from ..interpreter import add_from_cuda_path, dlls_of, load_library

_NAME = "llama-cpp-python"
_ADDS = re.compile(r"""add_dll_directory\(os\.path\.join\(os\.environ\["CUDA_PATH"\], "(\w+)"\)\)""")


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    main = context.start.python.locate("llama_cpp/llama_cpp.py")
    if not main:
        return
    package = os.path.dirname(main)
    code = read_text(f"{package}/_ctypes_extensions.py") or read_text(main)
    homes = [context.machine.env.get("LLAMA_CPP_LIB_PATH") or f"{package}/lib", package]
    paths = [
        context.machine.absolute(f"{home}/{name}") for home in homes for name in ("llama.dll", "libllama.dll")
    ]
    path = next(filter(os.path.exists, paths), paths[0])

    def attempt(start: Interpreter) -> Interpreter:
        run = start.then("import llama_cpp", _NAME)
        process, directory = dlls_of(run), os.path.dirname(path)
        process.add_dll_directory(directory)
        process.path = (directory, *process.path)
        add_from_cuda_path(context, run, _ADDS.findall(code))
        is_known = SEARCHES_PATH.search(code.encode(errors="replace")) and _ADDS.search(code)
        run.outcomes.append(
            load_library(run, path, Flags.NONE) if is_known else _in_a_fork(context, run, path)
        )
        for backend in run.files.matching(directory, "ggml-cuda*.dll") if run.is_acceptable else ():
            if not process.has_loaded(os.path.basename(backend)):
                run.on_first_use(load_library(run, backend, Flags.NONE), Effect.FALLS_BACK)
        return run

    alone = attempt(context.start)
    yield from [alone] if alone.objections else context.with_or_without_torch(attempt)


def _in_a_fork(context: ImportContext, run: Interpreter, path: str) -> Outcome:
    """Open the DLL in each way that loading code of another shape might."""
    root = context.machine.env.get("CUDA_PATH")
    for directory in (*context.machine.program_dirs(), *(dll_dirs(root) if root else ())):
        dlls_of(run).add_dll_directory(directory)
    return replace(run.open(path), doubt="it loads libraries in a way that cudaguard does not recognize")


def rebuild_command(options: Sequence[str]) -> str:
    """Return the command that builds it with CUDA, in words that cmd and PowerShell read alike."""
    arguments = ";".join(["-DGGML_CUDA=on", *options])
    return f'pip install --force-reinstall --no-deps --no-cache-dir {_NAME} -C "cmake.args={arguments}"'


HOOK = Hook(_NAME, simulate, modules=("llama_cpp",), rebuild_command=rebuild_command)
