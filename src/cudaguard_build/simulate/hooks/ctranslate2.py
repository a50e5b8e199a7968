"""CTranslate2, which faster-whisper runs on. It opens cuBLAS by name, and not from NVIDIA's wheels."""

import os
import re
from collections.abc import Iterator

from ... import catalog
from ...formats.elf.binary import Binary
from ...formats.opened_by_name import constant_strings, named_cuda_libraries
from ...python_env.distributions import Package
from ..hook import Hook, ImportContext, OnWindows
from ..interpreter import Interpreter
from ..outcome import Effect

_NAME = "ctranslate2"
_CORE = re.compile(r"libctranslate2|ctranslate2\.dll")
_IMPORTS_TORCH = re.compile(r"^from ctranslate2 import .*\bspecs\b", re.MULTILINE)  # through that module


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    module = context.binary("ctranslate2/_ext.")
    if not module:
        return

    def imported(start: Interpreter) -> Interpreter:
        run, directory = start.then("import ctranslate2", _NAME), os.path.dirname(module.path)
        paths = [module.path]
        if run.dlls:  # it loads each DLL of its directory first
            run.dlls.add_dll_directory(directory)
            paths = [*run.files.matching(directory, "*.dll"), *paths]
        all(map(run.must_open, paths))
        return run

    imports_torch = _IMPORTS_TORCH.search(context.source("ctranslate2/__init__.py"))
    start = context.after_torch if context.after_torch and imports_torch else context.start
    yield (run := imported(start if start.dlls else context.start))
    loaded = (binary for each in run.outcomes for binary in each.resolution.binaries())
    core = next((each for each in loaded if _CORE.search(each.title)), None)
    if not (core and (cublas := _cublas_of(core))) or (run.dlls and not run.is_acceptable):
        return

    def attempt(before: Interpreter) -> Interpreter:
        statement, directory = f"ctypes.CDLL({cublas!r})", _dll_directory(context, core)
        if before.dlls:
            statement = (
                f"ctypes.windll.kernel32.SetDllDirectoryW({directory!r}); ctypes.CDLL({cublas!r}, winmode=0)"
            )
        first_use = before.then(_NAME, _NAME, f"import ctranslate2, ctypes; {statement}")
        if dlls := before.dlls and imported(before).dlls:
            first_use.process, dlls.dll_directory = dlls, directory
        first_use.on_first_use(first_use.open_by_name(cublas, core), Effect.NO_GPU)
        return first_use

    yield from context.with_or_without_torch(attempt) if start is context.start else [attempt(start)]


def _dll_directory(context: ImportContext, core: Binary) -> str | None:
    """Return the directory that it passes to SetDllDirectory on Windows, if any."""
    root = context.start.dlls and context.machine.env.get("CUDA_PATH")
    reads_variable = root and any(b"CUDA_PATH\0" in each for each in constant_strings(core))
    return os.path.join(root, "bin") if root and reads_variable else None


def _cublas_of(core: Binary) -> str | None:
    return next((name for name in named_cuda_libraries(core) if catalog.stem(name) == "cublas"), None)


def built_for(package: Package) -> str | None:
    machine = package.machine
    paths = (f"{package.site}/{each}" for each in package.libraries if _CORE.search(each))
    cores = (machine.platform.read_binary(machine.fs, path) for path in paths)
    names = (_cublas_of(each) for each in cores if isinstance(each, Binary))
    return next((number for name in names if name for number in re.findall(r"\d+", name)[-1:]), None)


HOOK = Hook(_NAME, simulate, modules=(_NAME,), built_for=built_for, on_windows=OnWindows())
