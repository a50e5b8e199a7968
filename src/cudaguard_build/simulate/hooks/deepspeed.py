"""DeepSpeed, which compiles its operators on first use, with an nvcc for torch's CUDA major."""

from collections.abc import Iterator

from ...coverage import Weight
from ..hook import BlindSpot, Hook, ImportContext
from ..interpreter import Interpreter, KernelBuild
from ..nvcc_on_first_use import compiles_kernels
from ..outcome import Effect


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    if "deepspeed" in context.packages:
        compares = context.machine.env.get("DS_SKIP_CUDA_CHECK") != "1"
        yield compiles_kernels(context, "deepspeed", KernelBuild(Effect.PARTLY, needs_torchs_major=compares))


HOOK = Hook(
    "deepspeed",
    simulate,
    blind_spot=BlindSpot("run", "compiling its operators with nvcc is not tested", Weight.MINOR),
)
