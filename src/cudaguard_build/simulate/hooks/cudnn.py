"""cuDNN, whose front library opens the others by name."""

from ...coverage import Weight
from ..hook import BlindSpot, Hook

HOOK = Hook(
    r"nvidia-cudnn-cu\d+",
    blind_spot=BlindSpot("run", "it opens its parts by name on first use", Weight.MINOR),
)
