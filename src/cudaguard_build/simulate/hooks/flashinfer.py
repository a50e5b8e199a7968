"""FlashInfer, which compiles its kernels on first use, unless a package of compiled ones is installed."""

from collections.abc import Iterator

from ...coverage import Weight
from ..hook import BlindSpot, Hook, ImportContext
from ..interpreter import Interpreter, KernelBuild
from ..nvcc_on_first_use import compiles_kernels
from ..outcome import Effect


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    for name in {"flashinfer", "flashinfer-python"} & context.packages.keys():
        is_prebuilt = "flashinfer-jit-cache" in context.packages or context.own("flashinfer_kernels.")
        if is_prebuilt or context.machine.env.get("FLASHINFER_NVCC"):
            yield context.start.then(name, name)
        else:
            yield compiles_kernels(context, name, KernelBuild(Effect.PARTLY, uses_torch_loader=False))


HOOK = Hook(
    "flashinfer(-python)?",
    simulate,
    blind_spot=BlindSpot("run", "compiling its kernels with nvcc is not tested", Weight.MINOR),
)
