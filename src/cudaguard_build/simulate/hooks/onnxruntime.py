"""onnxruntime-gpu, which opens its CUDA provider for the first session, and uses the CPU if that fails."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ...edits import ChangePackage, Remedy
from ...formats.elf.binary import Binary
from ...machine.machine import read_text
from ...python_env.distributions import Package
from ...report import Evidence
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter, Objection
from ..outcome import Effect

GPU, CPU = "onnxruntime-gpu", "onnxruntime"
_PROVIDER = "onnxruntime/capi/libonnxruntime_providers_"
OFFERS_CUDA = (
    "import ctypes, onnxruntime; assert 'CUDAExecutionProvider' in onnxruntime.get_available_providers()"
)
PRELOAD = "call onnxruntime.preload_dlls() before creating a session, to load NVIDIA's wheels"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    provider = context.binary(f"{_PROVIDER}cuda.")
    if not provider:
        return
    name = GPU if GPU in context.packages else CPU  # conda-forge's build has the plain name

    def attempt(start: Interpreter) -> Interpreter:
        interpreter = start.then(name, name, f"{OFFERS_CUDA}; ctypes.CDLL({provider.path!r})")
        interpreter.open(f"{os.path.dirname(provider.path)}/libonnxruntime_providers_shared.so", share=True)
        outcome = interpreter.open(provider.path)
        if not outcome.is_acceptable and preloading_helps(interpreter, provider):
            outcome = replace(outcome, doubt="the program may call preload_dlls()", advice=PRELOAD)
        interpreter.on_first_use(outcome, Effect.FALLS_BACK)
        return interpreter

    has_its_files = context.binary(f"{_PROVIDER}shared.")
    runs = (
        list(context.with_or_without_torch(attempt))
        if has_its_files
        else [context.start.then(name, name, OFFERS_CUDA)]
    )
    if name == GPU and not context.is_replaced(GPU):
        runs[0].objections += overwritten(context, context.packages[GPU])
    yield from runs


def preloading_helps(interpreter: Interpreter, provider: Binary) -> bool:
    code = read_text(f"{os.path.dirname(provider.path)}/../__init__.py")
    trial = interpreter.then("", None)
    for name in provider.needed if "def preload_dlls" in code else ():
        for path in trial.in_any_wheel(name):
            trial.open(path)
    return trial.open(provider.path).is_acceptable


def overwritten(context: ImportContext, gpu: Package) -> Iterator[Objection]:
    """Yield what the CPU wheel has done, which installs its own module under the same name."""
    module = next((each for each in gpu.libraries if "/onnxruntime_pybind11_state" in each), "")
    path, cpu = f"{gpu.site}/{module}", context.packages.get(CPU)
    again: Remedy = (ChangePackage(GPU, gpu.version, how="again"),)
    if not os.path.exists(path):
        message = f"import onnxruntime will fail: files of {GPU} {gpu.version} are missing"
        cause = Evidence("cause", f"uninstalling {CPU} deletes the files that both packages share")
        yield Objection("wheels-overlap", GPU, Effect.FAILS, message, (cause,), remedies=(again,))
    elif cpu and gpu.libraries.get(module) != os.path.getsize(path) == cpu.libraries.get(module):
        wants_cpu = re.compile(rf"{CPU}(?![\w-])(?!.*extra *==)")
        users = [name for name, each in context.packages.items() if any(map(wants_cpu.match, each.requires))]
        yield Objection(
            "wheels-overlap",
            GPU,
            Effect.FALLS_BACK,
            f"{GPU} {gpu.version} will fall back to the CPU: {CPU} {cpu.version} has overwritten its files",
            (Evidence("for example", path), *(Evidence("required by", each) for each in users[:3])),
            "Specified provider 'CUDAExecutionProvider' is not in available provider names",
            # While another package requires it, the next install would bring it back, and overwrite again.
            (again if users else (ChangePackage(CPU, None), *again),),
        )


def built_for(package: Package) -> str | None:
    code = read_text(f"{package.site}/onnxruntime/capi/build_and_package_info.py")
    return next(iter(re.findall(r"cuda_version = '([\d.]+)'", code)), None)


HOOK = Hook(GPU, simulate, built_for=built_for)
