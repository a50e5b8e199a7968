"""FlashInfer, which compiles its kernels on first use."""

from ..hook import BlindSpot, Hook

HOOK = Hook("flashinfer(-python)?", blind_spot=BlindSpot("compile", "it runs nvcc on first use"))
