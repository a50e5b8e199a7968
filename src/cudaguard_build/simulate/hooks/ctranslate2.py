"""CTranslate2, which names no cuBLAS among its needs."""

from ..hook import BlindSpot, Hook

HOOK = Hook("ctranslate2", blind_spot=BlindSpot("load", "it opens cuBLAS and cuDNN by name on first use"))
