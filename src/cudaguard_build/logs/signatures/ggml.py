"""llama.cpp, whisper.cpp and Ollama."""

from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, OLD_DRIVER

SIGNATURES = {
    "old-option": Signature(
        "llama.cpp and whisper.cpp",
        {
            r"(?P<option>(?:llama|whisper)_cublas) is deprecated": "LLAMA_CUBLAS is deprecated and will be removed in the future."
        },
        "cuda-absent",
        "compile",
        "the build was given {option}, which no longer enables CUDA",
        (
            Cause(
                "the option was renamed",
                "pass -DGGML_CUDA=ON instead (with pip, in CMAKE_ARGS), and use a clean build directory",
            ),
        ),
    ),
    "ollama-gpu": Signature(
        "Ollama",
        {r"cuda gpu is too old": "CUDA GPU is too old. Compute Capability detected: 3.5"},
        "arch-uncovered",
        "run",
        "Ollama has no code for this GPU",
        (
            Cause(
                "Ollama's builds need compute capability 5.0 or later",
                "build Ollama from source with CUDA 11 and your GPU's architecture in CMAKE_CUDA_ARCHITECTURES",
            ),
        ),
        Role.WARNING,
    ),
    "ollama-cpu": Signature(
        "Ollama",
        {
            r"no compatible gpus were discovered": 'msg="no compatible GPUs were discovered"',
            r"msg=\"no gpu detected": 'msg="no GPU detected"',
            r"inference compute\" id=cpu library=cpu": 'msg="inference compute" id=cpu library=cpu',
            r"unable to load cudart library": "Unable to load cudart library",
            r"ollama will run in cpu-only mode": "WARNING: No NVIDIA/AMD GPU detected. Ollama will run in CPU-only mode.",
            r"unable to detect nvidia(?:/amd)? gpu\. install lspci": "WARNING: Unable to detect NVIDIA/AMD GPU. Install lspci or lshw",
        },
        "cuda-absent",
        "run",
        "Ollama found no GPU and is running on the CPU",
        (
            Cause(
                "the driver is not working, or the container has no GPU",
                "check that nvidia-smi works in the same environment; start the container with --gpus all; after a suspend, reload nvidia_uvm; then restart Ollama",
            ),
            OLD_DRIVER,
            Cause(
                "Ollama's bundled CUDA libraries are missing, or CUDA_VISIBLE_DEVICES hides the GPU",
                "reinstall all of Ollama or its CUDA package, and unset CUDA_VISIBLE_DEVICES; OLLAMA_DEBUG=1 shows what Ollama tries to load",
            ),
        ),
        Role.FALLBACK,
    ),
    "cpu-fallback": Signature(
        "llama.cpp",
        {
            r"no usable gpu found": "warning: no usable GPU found, --gpu-layers option will be ignored",
            r"(?<!bitsandbytes was )compiled without gpu (?:offload )?support": "llama.cpp was compiled without GPU support",
            r"not compiled with gpu offload": "warning: not compiled with GPU offload support",
            r"failed to initialize cuda": "ggml_cuda_init: failed to initialize CUDA",
            r"whisper_backend_init_gpu: no gpu found": "whisper_backend_init_gpu: no GPU found",
        },
        "cuda-absent",
        "run",
        "llama.cpp or whisper.cpp fell back to the CPU",
        (
            Cause(
                "the program was built without CUDA",
                "configure a clean build directory with -DGGML_CUDA=ON; for Python: CMAKE_ARGS=-DGGML_CUDA=ON pip install --force-reinstall --no-cache-dir llama-cpp-python",
            ),
            Cause(
                "the CUDA backend cannot find cudart or cuBLAS, so it is silently skipped",
                "put the toolkit's lib64 directory on LD_LIBRARY_PATH; on Windows, unpack the release's cudart archive next to the program",
            ),
            *NO_DRIVER,
        ),
        Role.FALLBACK,
    ),
}
