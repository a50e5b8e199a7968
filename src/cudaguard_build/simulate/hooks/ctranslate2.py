"""CTranslate2, which faster-whisper runs on. It opens cuBLAS by name, and not from NVIDIA's wheels."""

import re
from collections.abc import Iterator

from ... import catalog
from ...formats.elf.binary import Binary
from ...formats.opened_by_name import named_cuda_libraries
from ...formats.sections import read_binary
from ...machine.machine import read_text
from ...python_env.distributions import Package
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..outcome import Effect

_NAME = "ctranslate2"
_CORE = re.compile(r"libctranslate2|ctranslate2\.dll")
_IMPORTS_TORCH = re.compile(r"^from ctranslate2 import .*\bspecs\b", re.MULTILINE)  # through that module


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    module = context.binary("ctranslate2/_ext.")
    if not module:
        return
    imported = context.start.then("import ctranslate2", _NAME)
    imported.must_open(module.path)
    yield imported
    core = next((x for x in imported.outcomes[0].resolution.binaries() if "libctranslate2" in x.title), None)
    if not (core and (cublas := cublas_of(core))):
        return

    def attempt(start: Interpreter) -> Interpreter:
        interpreter = start.then(_NAME, _NAME, f"import ctranslate2, ctypes; ctypes.CDLL({cublas!r})")
        interpreter.on_first_use(interpreter.open_by_name(cublas, core), Effect.NO_GPU)
        return interpreter

    if context.after_torch and imports_torch(context):
        yield attempt(context.after_torch)
    else:
        yield from context.with_or_without_torch(attempt)


def imports_torch(context: ImportContext) -> bool:
    return bool(
        _IMPORTS_TORCH.search(read_text(context.start.python.locate("ctranslate2/__init__.py") or ""))
    )


def cublas_of(core: Binary) -> str | None:
    return next((name for name in named_cuda_libraries(core) if catalog.stem(name) == "cublas"), None)


def built_for(package: Package) -> str | None:
    cores = (read_binary(f"{package.site}/{each}") for each in package.libraries if _CORE.search(each))
    names = (cublas_of(each) for each in cores if isinstance(each, Binary))
    return next((number for name in names if name for number in re.findall(r"\d+", name)[-1:]), None)


HOOK = Hook(_NAME, simulate, modules=(_NAME,), built_for=built_for)
