"""onnxruntime-gpu, which opens its CUDA provider with the altered search path: its directory, and PATH."""

import os
from collections.abc import Iterator
from dataclasses import replace

from ....coverage import Weight
from ....platforms.windows.loader import Flags
from ...hook import BlindSpot, ImportContext
from ...hooks import onnxruntime as on_linux
from ...interpreter import Interpreter
from ...outcome import Effect
from ..interpreter import load_library

_CAPI = "onnxruntime/capi"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    provider = context.binary(f"{_CAPI}/onnxruntime_providers_cuda.")
    if not provider:
        return
    name = on_linux.GPU if on_linux.GPU in context.packages else on_linux.CPU
    shared = os.path.join(os.path.dirname(provider.path), "onnxruntime_providers_shared.dll")
    module = context.binary(f"{_CAPI}/onnxruntime_pybind11_state")

    def attempt(start: Interpreter) -> Interpreter:
        run = start.then(name, name, f"{on_linux.OFFERS_CUDA}; ctypes.CDLL({provider.path!r}, winmode=8)")
        load_library(run, shared, Flags.ALTERED_SEARCH_PATH)
        outcome = load_library(run, provider.path, Flags.ALTERED_SEARCH_PATH)
        if not outcome.is_acceptable and on_linux.preloading_helps(run, provider):
            outcome = replace(outcome, doubt="the program may call preload_dlls()", advice=on_linux.PRELOAD)
        run.on_first_use(outcome, Effect.FALLS_BACK)
        return run

    runs = [context.start.then("import onnxruntime", name)]
    if module and runs[0].must_open(module.path):
        runs += context.with_or_without_torch(attempt)
    if name == on_linux.GPU and not context.is_replaced(name):
        runs[-1].objections += on_linux.overwritten(context, context.packages[name])
    yield from runs


HOOK = on_linux.HOOK._replace(
    simulate=simulate,
    modules=("onnxruntime",),
    blind_spot=BlindSpot(
        "run", "it loads its TensorRT provider and, for some operators, cuDNN on demand", Weight.MINOR
    ),
)
