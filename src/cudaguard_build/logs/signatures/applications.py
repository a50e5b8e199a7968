"""What applications say in their own words. Each gives way to any message that says more."""

from ..signature import Cause, Role, Signature
from .common import CPU_TORCH, OLD_DRIVER

SIGNATURES = {
    "no-gpu": Signature(
        "MXNet, PaddlePaddle, CUDA's samples and others",
        {
            r"gpu context requested, but no gpus found": "GPU context requested, but no GPUs found.",
            r"cannot use gpu because there is no gpu": "Cannot use GPU because there is no GPU detected on your machine.",
            r"only 0 devices available": "Error: only 0 Devices available, 1 requested.",
            r"no devices? supporting cuda": "There is no device supporting CUDA",
            r"no visible gpu is found": "No visible GPU is found, setting device to CPU.",
            r"gpu is not accessible\. was the library installed": "GPU is not accessible. Was the library installed correctly?",
            r"cuda environment is not correctly set up": "RuntimeError: CUDA environment is not correctly set up",
            r"(?:error|warning|exception|fatal)[\]:!] ?[^:]{0,80}?no (?:cuda|nvidia)(?:[ -](?:capable|enabled|compatible))? (?:gpus?|devices?)(?: (?:was|were|is|are))? (?:found|detected|available)": "RuntimeError: No CUDA devices found",
            r"(?:error|warning|exception|fatal)[\]:!] ?[^:]{0,80}?cuda (?:device )?(?:is )?(?:not available|unavailable)": "AssertionError: CUDA is not available",
            r"(?:error|warning|exception|fatal)[\]:!] ?[^:]{0,80}?(?:could not|cannot|couldn't|unable to|failed to) (?:find|detect) (?:an? |any )?(?:cuda|nvidia)[ -](?:capable |enabled )?(?:gpu|device)": "Error: could not find a CUDA device",
            r"nvidia-smi'?: (?:command )?not found": "sh: 1: nvidia-smi: not found",
            r"no such file or directory: 'nvidia-smi'": "FileNotFoundError: No such file or directory: 'nvidia-smi'",
        },
        "cuda-absent",
        "run",
        "the program found no usable GPU",
        (
            Cause(
                "there is no working driver, or this process has no access to a GPU",
                "check that nvidia-smi lists the GPU in the same environment and that CUDA_VISIBLE_DEVICES includes it; if not, install the current driver and reboot",
            ),
            Cause(
                "a container was started without the GPU, or has a libcuda that does not match the host driver",
                "install the current nvidia-container-toolkit (under WSL, the current Docker Desktop), start the container with --gpus all, and remove cuda/compat from its library path",
                "-windows",
            ),
            CPU_TORCH._replace(when="torch|python"),
            Cause("a CPU-only build is installed", "install the program's CUDA build", "-torch -python"),
            OLD_DRIVER,
        ),
        Role.FALLBACK,
    ),
}
