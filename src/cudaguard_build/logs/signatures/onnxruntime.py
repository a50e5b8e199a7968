"""onnxruntime, which logs why it cannot use CUDA and runs on the CPU."""

from ..signature import Cause, Role, Signature
from .common import OF_ONNXRUNTIME

SIGNATURES = {
    "onnxruntime-provider": Signature(
        "onnxruntime",
        {
            r"init provider bridge failed": "Init provider bridge failed.",
            r"failed to create cudaexecutionprovider(?:\. require cudnn (?P<cudnn>\d{1,2})\.\* and cuda (?P<major>\d\d))?": "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*.",
            r"cuda_path is set but cuda wasn'?t able to be loaded": "CUDA_PATH is set but CUDA wasn't able to be loaded.",
            r"failed to load library \S{0,200}libonnxruntime_providers_cuda": "Failed to load library libonnxruntime_providers_cuda.so with error",
            r"failed to create tensorrtexecutionprovider": "Failed to create TensorrtExecutionProvider.",
            r"ortsessionoptionsappendexecutionprovider_cuda: failed to load shared library": "OrtSessionOptionsAppendExecutionProvider_Cuda: Failed to load shared library",
        },
        "library-unreachable",
        "load",
        "onnxruntime could not load its CUDA provider[[, which needs CUDA {major} and cuDNN {cudnn}]]",
        (
            OF_ONNXRUNTIME._replace(when=""),
            Cause(
                "CUDA[[ {major}]] or cuDNN[[ {cudnn}]] is missing, or not on the loader's search path",
                "install both, and put their lib directories on LD_LIBRARY_PATH (on Windows, their bin directories on PATH)",
            ),
            Cause(
                "the CPU wheel is installed as well",
                "{pip} uninstall onnxruntime onnxruntime-gpu, then install only onnxruntime-gpu",
            ),
        ),
        Role.FALLBACK,
    ),
    "onnxruntime-cpu": Signature(
        "onnxruntime, Optimum and applications",
        {
            r"provider 'cudaexecutionprovider' is not in available": "Specified provider 'CUDAExecutionProvider' is not in available provider names.",
            r"available providers:? \[?'?(?:azureexecutionprovider'?, '?)?cpuexecutionprovider": "Available providers: ['AzureExecutionProvider', 'CPUExecutionProvider']",
            r"--execution-providers?: invalid choice: 'cuda'": "error: argument --execution-provider: invalid choice: 'cuda' (choose from 'cpu')",
            r"cuda execution provider is (?:either )?not (?:enabled|available)": "CUDA execution provider is not enabled in this build.",
            r"asked to use cudaexecutionprovider.{0,120}available execution providers": "Asked to use CUDAExecutionProvider as an ONNX Runtime execution provider, but the available execution providers are",
            r"(?:error|warning)\S{0,12} ?.{0,80}?install \S{0,8}onnxruntime-gpu": "WARNING: to run on the GPU, install onnxruntime-gpu",
        },
        "wheels-overlap",
        "load",
        "the installed onnxruntime has no CUDA provider",
        (
            Cause(
                "the CPU wheel is installed, or has overwritten onnxruntime-gpu",
                "{pip} uninstall onnxruntime onnxruntime-gpu, and then {pip} install onnxruntime-gpu",
            ),
            Cause(
                "onnxruntime-gpu was built for a different CUDA or cuDNN version",
                "install the release that matches your CUDA and cuDNN, or run {pip} install 'onnxruntime-gpu[cuda,cudnn]'",
            ),
        ),
        Role.FALLBACK,
    ),
}
