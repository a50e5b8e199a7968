"""onnxruntime-gpu, which opens its CUDA provider for the first session, and uses the CPU if that fails."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ...coverage import Weight
from ...formats.elf.binary import Binary
from ...platforms.windows.loader import Flags
from ...python_env.distributions import Package
from ..hook import BlindSpot, Hook, ImportContext, OnWindows
from ..interpreter import Interpreter
from ..outcome import Effect

GPU, CPU = "onnxruntime-gpu", "onnxruntime"
_OFFERS_CUDA = (
    "import ctypes, onnxruntime; assert 'CUDAExecutionProvider' in onnxruntime.get_available_providers()"
)
_PRELOAD = "call onnxruntime.preload_dlls() before creating a session, to load NVIDIA's wheels"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    start = context.start
    prefix = f"onnxruntime/capi/{'' if start.dlls else 'lib'}onnxruntime_providers_"
    provider, shared = context.binary(f"{prefix}cuda."), context.binary(f"{prefix}shared.")
    if not provider:
        return
    name = GPU if GPU in context.packages else CPU  # conda-forge's build has the plain name

    def attempt(before: Interpreter) -> Interpreter:
        mode = ", winmode=8" if start.dlls else ""
        run = before.then(name, name, f"{_OFFERS_CUDA}; ctypes.CDLL({provider.path!r}{mode})")
        if shared:
            run.open(shared.path, share=True, flags=Flags.ALTERED_SEARCH_PATH)
        outcome = run.open(provider.path, flags=Flags.ALTERED_SEARCH_PATH)
        if not outcome.is_acceptable and _preloading_helps(run, provider):
            outcome = replace(outcome, doubt="the program may call preload_dlls()", advice=_PRELOAD)
        run.on_first_use(outcome, Effect.FALLS_BACK)
        return run

    imports, works = [], bool(shared)
    if start.dlls:  # where the module itself may lack the Visual C++ runtime
        imports = [start.then("import onnxruntime", name)]
        module = context.binary("onnxruntime/capi/onnxruntime_pybind11_state")
        works = bool(module and imports[0].must_open(module.path))
    sessions = list(context.with_or_without_torch(attempt)) if works else []
    yield from [*imports, *sessions] or [start.then(name, name, _OFFERS_CUDA)]


def _preloading_helps(interpreter: Interpreter, provider: Binary) -> bool:
    code = interpreter.machine.fs.read_text(f"{os.path.dirname(provider.path)}/../__init__.py")
    trial = interpreter.then("", None)
    for name in provider.needed if "def preload_dlls" in code else ():
        for path in trial.in_any_wheel(name):
            trial.open(path)
    return trial.open(provider.path).is_acceptable


def built_for(package: Package) -> str | None:
    code = package.machine.fs.read_text(f"{package.site}/onnxruntime/capi/build_and_package_info.py")
    return next(iter(re.findall(r"cuda_version = '([\d.]+)'", code)), None)


HOOK = Hook(
    GPU,
    simulate,
    built_for=built_for,
    on_windows=OnWindows(
        ("onnxruntime",),
        BlindSpot(
            "run", "it loads its TensorRT provider and, for some operators, cuDNN on demand", Weight.MINOR
        ),
    ),
)
