"""llama-cpp-python, which opens the llama library with ctypes."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...formats.elf.binary import Binary
from ...inputs.wheel import SEARCHES_PATH
from ...machine.machine import Platform
from ...platforms.windows.loader import Flags
from ...platforms.windows.toolkits import dll_dirs
from ..dll_directories import add_from_cuda_path
from ..hook import Hook, ImportContext, OnWindows
from ..interpreter import Interpreter
from ..outcome import Effect

_NAME = "llama-cpp-python"
_ADDS = re.compile(r"""add_dll_directory\(os\.path\.join\(os\.environ\["CUDA_PATH"\], "(\w+)"\)\)""")
# conda-forge ships the library in a package of its own, and patches the code to try its bare name as well.
_FALLS_BACK_TO_NAME = re.compile(r'^\s*f"lib\{\w+\}\.so",', re.MULTILINE)


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    machine, start = context.machine, context.start
    main = start.python.locate("llama_cpp/llama_cpp.py")
    if not main:
        return
    package, override = os.path.dirname(main), machine.env.get("LLAMA_CPP_LIB_PATH")
    names = ("llama.dll", "libllama.dll") if start.dlls else ("libllama.so",)
    homes = [override] if override else [f"{package}/lib", package]
    paths = [machine.absolute(f"{home}/{name}") for home in homes for name in names]
    path = next(filter(machine.fs.exists, paths), None)
    code = machine.fs.read_text(f"{package}/_ctypes_extensions.py")
    if not path and _FALLS_BACK_TO_NAME.search(code):
        # dlopen uses the search path of its caller, and conda's ctypes searches the environment.
        found = start.process.find("libllama.so", _ctypes_module(start)).found
        path = found.path if found else None
    attempt = partial(_import, context, path or paths[0], code or machine.fs.read_text(main))
    alone = attempt(start)
    yield from context.with_or_without_torch(attempt) if start.dlls and not alone.problems else [alone]


def _import(context: ImportContext, path: str, code: str, start: Interpreter) -> Interpreter:
    run, directory = start.then("import llama_cpp", _NAME), os.path.dirname(path)
    if not (dlls := run.dlls):
        run.must_open(path)
        return run
    dlls.add_dll_directory(directory)
    dlls.path = (directory, *dlls.path)
    add_from_cuda_path(context, run, dlls, _ADDS.findall(code))
    if SEARCHES_PATH.search(code.encode(errors="replace")) and _ADDS.search(code):
        run.outcomes.append(run.open(path, flags=Flags.NONE))  # so PATH counts, and added directories do not
    else:  # a fork may open it in any way
        root = context.machine.env.get("CUDA_PATH")
        for each in (*context.machine.program_dirs(), *(dll_dirs(context.machine, root) if root else ())):
            dlls.add_dll_directory(each)
        doubt = "it loads libraries in a way that cudaguard does not recognize"
        run.outcomes.append(replace(run.open(path), doubt=doubt))
    for backend in run.files.matching(directory, "ggml-cuda*.dll") if run.is_acceptable else ():
        if not dlls.has_loaded(os.path.basename(backend)):
            run.on_first_use(run.open(backend, flags=Flags.NONE), Effect.FALLS_BACK)
    return run


def _ctypes_module(start: Interpreter) -> Binary:
    """Return the extension module behind ctypes, or the interpreter if that is built in."""
    prefix = os.path.dirname(os.path.dirname(start.python.program))
    major, minor = start.python.version[:2]
    module = start.files.open(f"{prefix}/lib/python{major}.{minor}/lib-dynload/_ctypes{start.python.suffix}")
    return module if isinstance(module, Binary) else start.process.started.root


def rebuild_command(platform: Platform, options: Sequence[str]) -> str:
    """Return the command that builds it with CUDA. The flags keep pip from reusing the old wheel."""
    install = f"pip install --force-reinstall --no-deps --no-cache-dir {_NAME}"
    options = ["-DGGML_CUDA=on", *options]
    if platform.name == "Windows":  # cmd and PowerShell read this alike
        return f'{install} -C "cmake.args={";".join(options)}"'
    return f"env CMAKE_ARGS={shlex.quote(' '.join(options))} {install}"


HOOK = Hook(_NAME, simulate, on_windows=OnWindows(("llama_cpp",)), rebuild_command=rebuild_command)
