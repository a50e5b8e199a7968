"""Reads a list of GPUs, each given by its compute capability or its product name."""

import re
from typing import Literal, NamedTuple

# From https://developer.nvidia.com/cuda-gpus and /cuda-legacy-gpus, plus the export variants of those chips
# (A800, L20, H800 and H20). A name with several compute capabilities, such as "RTX 6000" or "Ampere", is left
# out. Spaces in a pattern are optional.
_PRODUCTS = {
    37: "k80",
    52: "m40|m60|gtx 9[5-8]0",
    53: "jetson nano",
    60: "p100",
    61: "p40|p4|quadro p[1-6][02]00|titan xp|(gtx )?10[5-8]0",
    70: "volta|v100|titan v",
    72: "(jetson )?(agx )?xavier( nx)?",
    75: "turing|t(4|400|600|1000)|titan rtx|quadro rtx [4568]000|(gtx )?16[56]0|(rtx )?20[678]0",
    80: "a[18]00|a30",
    86: "a10g?|a16|a40|a2|(rtx )?a([2-6]000|4500)|(rtx )?30[5-9]0",
    87: "(jetson )?(agx )?orin( nx| nano)?",
    89: "ada( lovelace)?|l40s?|l4|l20|rtx ([2456]000|4500)( sff)? ada|(rtx )?40[5-9]0",
    90: "hopper|h[18]00|h20|g?h200",
    100: "g?b200",
    103: "g?b300",
    110: "(jetson )?((agx )?thor|t[45]000)",
    120: "(rtx )?50[5-9]0|rtx pro ([2456]000|4500)( blackwell)?",
    121: "gb10|dgx spark",
}
_BRAND = r"(gpu \d+: )?((nvidia|geforce|tesla) )*"  # the first part is from `nvidia-smi -L`
_VARIANT = r"\d+ ?gb|sxm\d?|pcie|nvl|hbm\d\w?|laptop|gpu|generation|server|workstation|max q|edition"
_EDITION = rf"( ?(ti|super)| ({_VARIANT}|\([^)]*\)))*"
_NUMBER = r"(?:sm )?(1?\d)\.?(\d)[af]?"
_GEFORCE = re.compile(r"geforce|gtx|(?<![a-z\d])(rtx ?)?[1-5]0[5-9]0|16[56]0", re.IGNORECASE)
_DATA_CENTER = re.compile(r"\b(g?[abh]\d{2,3}g?|a2|[klmp]\d{1,2}s?|t4|[pv]100)\b", re.IGNORECASE)
_ONLY_IN_DATA_CENTERS = (80, 90, 100, 103)
# A well-known GPU of each architecture that is still in common use.
EXAMPLES = {60: "P100", 61: "GTX 1080", 70: "V100", 75: "T4", 80: "A100", 86: "RTX 3090", 87: "Orin"}
EXAMPLES |= {89: "RTX 4090", 90: "H100", 100: "B200", 103: "B300", 110: "Thor", 120: "RTX 5090", 121: "GB10"}
ONLY_ON_ARM = (87, 110, 121)


class Gpu(NamedTuple):
    architecture: int
    kind: Literal["GeForce", "data center"] | None  # None if it is another kind, or the name leaves it open


def parse_gpus(text: str) -> tuple[Gpu, ...]:
    """Return the GPUs in a list such as `86, 9.0, RTX 4090`.

    Raises ValueError with the rest of the list, from the first entry that is not understood.
    """
    rest, gpus = re.sub(r"[-_,;\s]", " ", text).lstrip(), []
    while rest:
        if not (first := _first_gpu(rest)):
            raise ValueError(text[-len(rest) :])
        gpus.append(_described(first[0], rest[: first[1]]))
        rest = rest[first[1] :].lstrip()
    return tuple(dict.fromkeys(gpus))


def _described(architecture: int, name: str) -> Gpu:
    if architecture in _ONLY_IN_DATA_CENTERS or (
        architecture not in ONLY_ON_ARM and _DATA_CENTER.search(name)
    ):
        return Gpu(architecture, "data center")
    return Gpu(architecture, "GeForce" if _GEFORCE.search(name) else None)


def gpu_named(text: str) -> int | None:
    """Return the architecture of the product whose name starts a text."""
    words = re.sub(r"[\W_]", " ", text).split()
    first = _first_gpu(" ".join(words))
    return first[0] if first and not re.match(rf"{_NUMBER}(?!\S)", words[0]) else None


def _first_gpu(text: str) -> tuple[int, int] | None:
    """Return the architecture that the text starts with, and where its name ends."""
    if match := re.match(rf"{_NUMBER}(?!\S)", text, re.IGNORECASE):
        return int(match[1] + match[2]), match.end()
    for architecture, names in _PRODUCTS.items():
        if match := re.match(rf"{_BRAND}({names.replace(' ', ' ?')}){_EDITION}(?!\S)", text, re.IGNORECASE):
            return architecture, match.end()
    return None
