"""TensorFlow, which names no CUDA library among its needs."""

from ..hook import BlindSpot, Hook

HOOK = Hook("tensorflow(-gpu)?|tf-nightly", blind_spot=BlindSpot("load", "it opens CUDA's libraries by name"))
