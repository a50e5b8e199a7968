"""onnxruntime, which logs why it cannot use CUDA and runs on the CPU."""

from ...edits import ChangePackage
from ..signature import Cause, Role, Signature
from .common import OF_ONNXRUNTIME

_CPU_WHEEL = Cause(
    "the CPU package is installed, or has overwritten the GPU package",
    "remove both, and install only the GPU package",
    "",
    (
        ChangePackage("onnxruntime", None),
        ChangePackage("onnxruntime-gpu", None),
        ChangePackage("onnxruntime-gpu", "*"),
    ),
)

SIGNATURES = {
    "onnxruntime-provider": Signature(
        "onnxruntime",
        (
            r"init provider bridge failed",
            r"failed to create cudaexecutionprovider(?:\. require cudnn (?P<cudnn>\d{1,2})\.\* and cuda (?P<major>\d\d))?",
            r"cuda_path is set but cuda wasn'?t able to be loaded",
            r"failed to load library \S{0,200}libonnxruntime_providers_cuda",
            r"failed to create tensorrtexecutionprovider",
            r"ortsessionoptionsappendexecutionprovider_cuda: failed to load shared library",
        ),
        "library-unreachable",
        "load",
        "onnxruntime could not load its CUDA provider[[, which needs CUDA {major} and cuDNN {cudnn}]]",
        (OF_ONNXRUNTIME._replace(when=""), _CPU_WHEEL),
        Role.FALLBACK,
    ),
    "onnxruntime-cpu": Signature(
        "onnxruntime, Optimum and applications",
        (
            r"provider 'cudaexecutionprovider' is not in available",
            r"available providers:? \[?'?(?:azureexecutionprovider'?, '?)?cpuexecutionprovider",
            r"--execution-providers?: invalid choice: 'cuda'",
            r"cuda execution provider is (?:either )?not (?:enabled|available)",
            r"asked to use cudaexecutionprovider.{0,120}available execution providers",
            r"(?:error|warning)\S{0,12} ?.{0,80}?install \S{0,8}onnxruntime-gpu",
            r"entry point named 'ortsessionoptionsappendexecutionprovider_cuda",
        ),
        "wheels-overlap",
        "load",
        "the installed onnxruntime has no CUDA provider",
        (_CPU_WHEEL, OF_ONNXRUNTIME._replace(when="")),
        Role.FALLBACK,
    ),
}
