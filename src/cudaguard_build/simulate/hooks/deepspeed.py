"""DeepSpeed, which compiles its operators on first use."""

from ..hook import BlindSpot, Hook

HOOK = Hook("deepspeed", blind_spot=BlindSpot("compile", "it runs nvcc on first use"))
