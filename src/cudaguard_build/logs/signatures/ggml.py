"""llama.cpp, whisper.cpp and Ollama."""

from .. import remedies
from ..signature import Cause, Role, Signature
from .common import GPU_NOT_GIVEN, HIDDEN_GPU, NO_DRIVER, OLD_DRIVER

_BUILT_FOR_THE_CPU = Cause(
    "the program was built without CUDA",
    "build it again in a clean build directory with -DGGML_CUDA=ON, or use a release for CUDA",
    "-ollama",
    (remedies.rebuild_llama_cpp,),
)
_OLLAMAS_BACKEND = Cause(
    "Ollama's CUDA backend is missing or does not load",
    "reinstall all of Ollama, or the distribution's CUDA build of it; OLLAMA_DEBUG=1 shows what it tries to load",
)

SIGNATURES = {
    "old-option": Signature(
        "llama.cpp and whisper.cpp",
        (r"(?P<option>(?:llama|whisper)_cublas) is deprecated",),
        "cuda-absent",
        "compile",
        "the build was given {option}, which no longer enables CUDA",
        (
            Cause(
                "the option was renamed",
                "pass -DGGML_CUDA=ON instead, and use a clean build directory",
                "",
                (remedies.rebuild_llama_cpp,),
            ),
        ),
    ),
    "ggml-mixed-build": Signature(
        "the loader and the linkers",
        (r"undefined (?:symbol:|reference to) '?(?P<name>ggml_(?:backend_)?cuda\w{1,40})",),
        "symbol-missing",
        "load",
        "{name} is missing, although the code that calls it was built for CUDA",
        (
            Cause(
                "the library mixes objects of a CUDA build and of a build without CUDA",
                "build it again in a clean build directory with -DGGML_CUDA=ON",
                "",
                (remedies.rebuild_llama_cpp,),
            ),
            Cause(
                "another libggml is used, or the program does not link the CUDA backend",
                "remove the other copy, and link ggml-cuda",
            ),
        ),
    ),
    "ollama-backend": Signature(
        "Ollama",
        (r"dynamic llm libraries\"? (?:runners=\"?)?\[(?: ?cpu\w{0,6}){1,4}\]",),
        "cuda-absent",
        "run",
        "Ollama sees the GPU, but has only CPU runners",
        (_OLLAMAS_BACKEND,),
        Role.WARNING,
        when="capability",
    ),
    "ollama-avx": Signature(
        "Ollama",
        (
            r"cpu does not have (?:minimum vector extensions|avx or avx2), (?:gpu inference disabled|disabling gpu)",
        ),
        "cuda-absent",
        "run",
        "Ollama does not use the GPU, because the CPU lacks AVX",
        (
            Cause(
                "this release needs AVX, which virtual machines often hide",
                "upgrade Ollama, or give the virtual machine the host's CPU type",
            ),
        ),
        Role.WARNING,
    ),
    "ollama-gpu": Signature(
        "Ollama",
        (r"cuda gpu is too old",),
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
        (
            r"no compatible gpus were discovered",
            r"msg=\"no gpu detected",
            r"inference compute\" id=cpu library=cpu",
            r"unable to load cudart library",
            r"ollama will run in cpu-only mode",
            r"unable to detect nvidia(?:/amd)? gpu\. install lspci",
        ),
        "cuda-absent",
        "run",
        "Ollama found no GPU and is running on the CPU",
        (
            GPU_NOT_GIVEN,
            Cause(
                "the driver is missing, too old, or stuck after a suspend",
                "check that nvidia-smi works in the same environment; install the current driver or reload nvidia_uvm; then restart Ollama",
            ),
            _OLLAMAS_BACKEND,
            HIDDEN_GPU._replace(steps=()),
        ),
        Role.FALLBACK,
    ),
    "cpu-fallback": Signature(
        "llama.cpp",
        (
            r"no usable gpu found",
            r"(?<!bitsandbytes was )compiled without gpu (?:offload )?support",
            r"not compiled with gpu offload",
            r"(?P<hasBackend>failed) to initialize cuda",
            r"whisper_backend_init_gpu: no gpu found",
        ),
        "cuda-absent",
        "run",
        "llama.cpp or whisper.cpp fell back to the CPU",
        (
            _BUILT_FOR_THE_CPU.only("-has_backend"),
            Cause(
                "the CUDA backend cannot find cudart or cuBLAS, so it is silently skipped",
                "put the toolkit's library directory on {library_path}; on Windows, unpack the release's cudart archive next to the program",
                "-has_backend",
            ),
            *NO_DRIVER,
            OLD_DRIVER,
        ),
        Role.FALLBACK,
    ),
}
