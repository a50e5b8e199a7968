"""What applications say in their own words. Each gives way to any message that says more."""

from ..signature import Cause, Role, Signature
from .common import CPU_TORCH, GPU_NOT_GIVEN

SIGNATURES = {
    "no-cuda-support": Signature(
        "many programs",
        (
            r"(?:error|exception|fatal|panic)\w{0,4}\W.{0,100}?(?:not (?:been )?(?:built|compiled) with|(?:built|compiled) without) (?:cuda|gpu)",
        ),
        "cuda-absent",
        "run",
        "the program was built without CUDA",
        (
            Cause(
                "a CPU-only build is installed, or the build found no toolkit",
                "install the program's CUDA build, or build it in a clean directory with its CUDA option on",
            ),
        ),
        Role.FALLBACK,
    ),
    "no-gpu": Signature(
        "MXNet, PaddlePaddle, CUDA's samples and others",
        (
            r"'nvidia-smi' failed",
            r"no (?:cuda|nvidia)(?:[ -](?:capable|enabled|compatible))? (?:gpus?|devices?)(?: (?:was|were|is|are))? (?:found|detected|available)[!.]",
            r"(?:cuda|gpu) device (?:requested but no devices|not) found",
            r"device type cuda did not initiali[sz]e",
            r"could not determine number of cuda cards",
            r"gpu context requested, but no gpus found",
            r"cannot use gpu because there is no gpu",
            r"only 0 devices available",
            r"no devices? supporting cuda",
            r"no visible gpu is found",
            r"(?:error|warning|exception|fatal)[\]:!] ?[^:]{0,80}?no (?:cuda|nvidia)(?:[ -](?:capable|enabled|compatible))? (?:gpus?|devices?)(?: (?:was|were|is|are))? (?:found|detected|available)",
            r"(?:error|warning|exception|fatal)[\]:!] ?[^:]{0,80}?cuda (?:device )?(?:is )?(?:not available|unavailable)",
            r"(?:error|warning|exception|fatal)[\]:!] ?[^:]{0,80}?(?:could not|cannot|couldn't|unable to|failed to) (?:find|detect) (?:an? |any )?(?:cuda|nvidia)[ -](?:capable |enabled )?(?:gpu|device)",
            r"nvidia-smi'?: (?:command )?not found",
            r"no such file or directory: 'nvidia-smi'",
            r"cuda (?:is )?non available",
            r"(?:can't find|no|needs an?) cuda.enabled (?:gpu|device)",
        ),
        "cuda-absent",
        "run",
        "the program found no usable GPU",
        (
            GPU_NOT_GIVEN,
            *(each.only("torch") for each in CPU_TORCH),
            Cause(
                "the driver is missing, not working or too old for this build, or this process was given no GPU",
                "check that nvidia-smi lists the GPU in the same environment and that CUDA_VISIBLE_DEVICES includes it; if not, install the current driver and reboot",
            ),
            Cause(
                "a CPU-only build is installed, or its CUDA libraries are not found",
                "install the program's CUDA build, and put the libraries of that CUDA version on {library_path}",
                "-torch|other_language",
            ),
        ),
        Role.FALLBACK,
    ),
}
