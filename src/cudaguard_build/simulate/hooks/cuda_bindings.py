"""cuda-bindings, whose modules import without any CUDA library."""

from ...coverage import Weight
from ..hook import BlindSpot, Hook

HOOK = Hook(
    "cuda-bindings", blind_spot=BlindSpot("run", "it loads each library by name on first use", Weight.MINOR)
)
