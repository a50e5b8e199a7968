"""CTranslate2, which loads each DLL of its directory at import, and cuBLAS by name on first use."""

import os
from collections.abc import Iterator

from ....formats.opened_by_name import constant_strings
from ...hook import ImportContext
from ...hooks import ctranslate2 as on_linux
from ...interpreter import Interpreter
from ...outcome import Effect
from ..interpreter import dlls_of

_NAME = "ctranslate2"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    module, core = context.binary("ctranslate2/_ext."), context.binary("ctranslate2/ctranslate2.dll")
    if not module:
        return

    def imported(start: Interpreter) -> Interpreter:
        run, directory = start.then("import ctranslate2", _NAME), os.path.dirname(module.path)
        dlls_of(run).add_dll_directory(directory)
        all(map(run.must_open, [*run.files.matching(directory, "*.dll"), module.path]))
        return run

    start = context.after_torch if context.after_torch and on_linux.imports_torch(context) else context.start
    yield (run := imported(start))
    if not (run.is_acceptable and core and (cublas := on_linux.cublas_of(core))):
        return
    root = context.machine.env.get("CUDA_PATH")
    is_read = root and any(b"CUDA_PATH\0" in piece for piece in constant_strings(core))
    directory = os.path.join(root, "bin") if root and is_read else None

    def attempt(before: Interpreter) -> Interpreter:
        statement = f"import ctranslate2, ctypes; ctypes.windll.kernel32.SetDllDirectoryW({directory!r}); "
        first_use = before.then(_NAME, _NAME, f"{statement}ctypes.CDLL({cublas!r}, winmode=0)")
        first_use.process = imported(before).process
        dlls_of(first_use).dll_directory = directory
        first_use.on_first_use(first_use.open_by_name(cublas, core), Effect.NO_GPU)
        return first_use

    yield from context.with_or_without_torch(attempt) if start is context.start else [attempt(start)]


HOOK = on_linux.HOOK._replace(simulate=simulate)
