"""Failures that a tool states in fixed words, each with its likely causes in order and their fixes."""

from typing import NamedTuple

from ..report import Stage


class Signature(NamedTuple):
    words: str  # one of these, parted by |, is in any text that the pattern matches
    pattern: str  # its first group that matches fills the {} of `proves`
    code: str
    stage: Stage
    proves: str
    causes: tuple[tuple[str, str], ...]
    examples: tuple[str, ...]  # a line for each alternative of the pattern, which a test runs
    is_effect: bool = False  # left out where the log also shows a cause
    is_fallback: bool = False  # the program may carry on, on the CPU


_UPGRADE = "install a newer driver, on the host if this is a container"
_OLDER_BUILD = ("the build is for a newer CUDA than the driver runs", "use a build for an older CUDA")
_NO_DRIVER = (
    "there is no driver, or a container has no GPU",
    "install one, or start the container with --gpus all",
)
_ON_PATH = "put the toolkit's lib64 folder on LD_LIBRARY_PATH"

SIGNATURES = {
    "no-nvcc": Signature(
        "could be found|nvcc|Toolkit not|HOME environment",
        r"No CMAKE_?CUDA_?COMPILER could be found|Failed to find nvcc|Could not find `?nvcc"
        r"|nvcc: (?:(?:[Cc]ommand )?not found|No such file)"
        r"|CUDA Toolkit not found|CUDA_?HOME environment variable is not set",
        "nvcc-absent",
        "compile",
        "the build found no nvcc",
        (
            ("a toolkit is installed and not on PATH", "export CUDACXX=/usr/local/cuda/bin/nvcc"),
            ("there is no toolkit, or only a run-time image", "install one, or start from a devel image"),
        ),
        examples=(
            "No CMAKE_CUDA_COMPILER could be found.",
            "Failed to find nvcc.",
            "Could not find nvcc, please set CUDAToolkit_ROOT.",
            "sh: 1: nvcc: not found",
            "make: nvcc: No such file or directory",
            "CUDA Toolkit not found",
            "OSError: CUDA_HOME environment variable is not set.",
        ),
    ),
    "incomplete": Signature(
        "CUDAToolkit|CUDA::|fatal error",
        r"Could NOT find CUDAToolkit \(missing: (\w{1,40})|links to:?\s{1,8}(?:target\s)?\"?(CUDA::\w{1,40})"
        r"|fatal error: ((?:cu(?:da|blas|dnn|fft|rand|solver|sparse)|nvml|nvrtc|nccl)\w{0,30}\.h): No such",
        "toolkit-incomplete",
        "compile",
        "the toolkit that the build found lacks {}",
        (
            ("its development package is not installed", "install that of the library named above"),
            ("the toolkit is NVIDIA's pip wheels", "run `cudaguard link-toolkit`, and use that folder"),
            ("nvcc is called through a lone symlink", "name the real nvcc in CUDACXX"),
        ),
        examples=(
            "Could NOT find CUDAToolkit (missing: CUDA_CUDART)",
            'Target "app" links to: CUDA::cublas',
            "fatal error: cublas_v2.h: No such file or directory",
        ),
    ),
    "host-compiler": Signature(
        "unsupported",
        r"unsupported (?:GNU|clang|Microsoft Visual Studio) version!(?: (gcc versions later than \d{1,2}))?",
        "host-compiler",
        "compile",
        "nvcc refuses its host compiler: {}",
        (
            ("the compiler is newer than this toolkit supports", "name an older g++ in CUDAHOSTCXX"),
            ("an old nvcc hides a newer toolkit", "name the newer nvcc in CUDACXX"),
        ),
        examples=("#error -- unsupported GNU version! gcc versions later than 13 are not supported!",),
    ),
    "architecture": Signature(
        "nsupported gpu arch|nvcc fatal",
        r"Unsupported gpu architecture [`'\"]?(?:compute|sm)_?(\w{1,8})",
        "arch-unsupported",
        "compile",
        "nvcc does not build for the architecture {}",
        (
            ("the toolkit is older than that GPU, or has dropped it", "use a toolkit that has it"),
            ("the architecture is not needed", "take it out of CMAKE_CUDA_ARCHITECTURES"),
        ),
        examples=("nvcc fatal   : Unsupported gpu architecture 'compute_61'",),
    ),
    "native": Signature(
        "native",
        r"is set to \"?native\"?, but no",
        "arch-native",
        "compile",
        "the architecture is `native`, and CMake saw no GPU",
        (("it is built in a container or on a login node", "name the GPU in CMAKE_CUDA_ARCHITECTURES"),),
        examples=('CUDA_ARCHITECTURES is set to "native", but no GPU was detected.',),
    ),
    "torch-no-architecture": Signature(
        "arch_list[",
        r"arch_list\[-1\] \+= '\+PTX'",
        "arch-native",
        "compile",
        "torch had no GPU to take an architecture from",
        (("TORCH_CUDA_ARCH_LIST is not set", "set it to the GPU that will run this, such as 8.6"),),
        examples=("    arch_list[-1] += '+PTX'",),
    ),
    "torch-architecture": Signature(
        "Unknown CUDA arch",
        r"Unknown CUDA arch \(([^(){}\s]{0,60})\)",
        "arch-unsupported",
        "compile",
        "torch refuses this in TORCH_CUDA_ARCH_LIST: {}",
        (("it has commas, or a GPU that this torch does not know", "write it like 8.0;8.6+PTX"),),
        examples=("ValueError: Unknown CUDA arch (8.0,8.6) or GPU not supported",),
    ),
    "glibc": Signature(
        "exception spec",
        r"exception specification is incompatible with that of previous function \"?((?:sinpi|cospi|rsqrt))",
        "glibc-clash",
        "compile",
        "the toolkit's math headers clash with glibc over {}",
        (("glibc is 2.41 or later", "use a newer toolkit, or one patched by `cudaguard link-toolkit`"),),
        examples=('error: exception specification is incompatible with that of previous function "cospi"',),
    ),
    "parts": Signature(
        "Unsupported .version|incompatible",
        r"Unsupported \.version \d|CUDA compiler and CUDA toolkit headers are incompatible",
        "parts-mismatch",
        "compile",
        "the parts of the toolkit are not of one release",
        (
            (
                "one of NVIDIA's wheels was upgraded alone",
                "install them all through cuda-toolkit, at one version",
            ),
        ),
        examples=(
            "fatal   : Unsupported .version 9.1; current version is '9.0'",
            '#error "CUDA compiler and CUDA toolkit headers are incompatible"',
        ),
    ),
    "torch-nvcc": Signature(
        "mismatches",
        r"detected CUDA version \(([\d.]{1,8})\) mismatches",
        "parts-mismatch",
        "compile",
        "nvcc is CUDA {}, and torch was built for another major",
        (("CUDA_HOME or PATH names another toolkit", "set CUDA_HOME to one of torch.version.cuda"),),
        examples=("The detected CUDA version (13.0) mismatches the version that was used to compile",),
    ),
    "broken-nvcc": Signature(
        "identification source|default CUDA arch",
        r"Compiling the CUDA compiler identification source|Failed to detect a default CUDA arch",
        "compile-failed",
        "compile",
        "nvcc could not compile CMake's test source",
        (("the host compiler or glibc is too new for it", "name an older g++ in CUDAHOSTCXX"),),
        examples=(
            'Compiling the CUDA compiler identification source file "CMakeCUDACompilerId.cu" failed.',
            "Failed to detect a default CUDA architecture.",
        ),
        is_effect=True,
    ),
    "no-toolset": Signature(
        "toolset",
        r"No CUDA toolset found",
        "toolkit-incomplete",
        "compile",
        "Visual Studio has no CUDA toolset",
        (
            (
                "CUDA's Visual Studio integration is not installed, as with the Build Tools",
                "copy the toolkit's extras\\visual_studio_integration\\MSBuildExtensions into MSBuild's "
                "BuildCustomizations folder",
            ),
            ("that integration is not wanted", "configure with -G Ninja from a developer prompt"),
        ),
        examples=("No CUDA toolset found.",),
    ),
    "dll": Signature(
        ".dll|DLL",
        r"(?:Error loading|Could not (?:find module|load(?: dynamic)? library)|[Ff]ailed to load)"
        r"[^\n]{0,300}?((?:\w{0,20}cu(?:da|blas|dnn|fft)[\w-]{0,30}|ggml-cuda|llama)\.dll)"
        r"|(cu(?:dart|blas|dnn)\w{1,30}\.dll) (?:was not found|is missing|not found)"
        r"|DLL load failed while importing (\w{0,40}cuda\w{0,20})",
        "library-unreachable",
        "load",
        "Windows could not load {}, or a DLL that it needs",
        (
            (
                "the CUDA DLLs of its major are not found",
                "install that toolkit, and put its bin folder on PATH",
            ),
            (
                "Python 3.8 and later ignores PATH for this",
                "call os.add_dll_directory on that bin folder first",
            ),
            ("the Visual C++ runtime is missing", "install Microsoft's redistributable"),
        ),
        examples=(
            "FileNotFoundError: Could not find module 'C:/venv/llama_cpp/lib/llama.dll'",
            "cublas64_12.dll was not found",
            "ImportError: DLL load failed while importing flash_attn_2_cuda",
        ),
    ),
    "cpu-torch": Signature(
        "Torch not",
        r"Torch not compiled with CUDA enabled",
        "cuda-absent",
        "run",
        "torch was built without CUDA",
        (("a CPU-only wheel is installed", "install one of torch's CUDA wheels"),),
        examples=("AssertionError: Torch not compiled with CUDA enabled",),
    ),
    "jax": Signature(
        "Outdated|Unable to load|jaxlib",
        r"Outdated (cu\w{1,12}|CUDA) installation found|Unable to load (cu\w{1,12}|CUDA)\. Is it installed"
        r"|a (CUDA)-enabled jaxlib is not installed",
        "library-too-old",
        "load",
        "JAX found no usable {}",
        (
            ("an older copy on LD_LIBRARY_PATH wins", "unset LD_LIBRARY_PATH"),
            (
                "its CUDA plugin or NVIDIA's wheels are missing",
                "pip install --upgrade 'jax[cuda13]', or cuda12",
            ),
        ),
        examples=(
            "Outdated cuDNN installation found.",
            "Unable to load cuSPARSE. Is it installed?",
            "An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed.",
        ),
        is_fallback=True,
    ),
    "cupy": Signature(
        "CuPy|Failure finding",
        r"Failed to import CuPy|CuPy failed to load|Failure finding \"?lib(?:nvrtc|cu)",
        "library-unreachable",
        "load",
        "CuPy could not load a CUDA library",
        (
            ("its wheel is for another CUDA major", "install the cupy-cudaNNx that fits"),
            ("the loader is not told of the toolkit", _ON_PATH),
        ),
        examples=(
            "Failed to import CuPy.",
            "RuntimeError: CuPy failed to load libnvrtc.so.12",
            'Failure finding "libnvrtc.so"',
        ),
        is_effect=True,
    ),
    "triton-libcuda": Signature(
        "cannot found",
        r"libcuda\.so cannot found",
        "triton-helper",
        "load",
        "Triton saw no libcuda",
        (("ldconfig does not know the driver's folder", "set TRITON_LIBCUDA_PATH to it"), _NO_DRIVER),
        examples=("AssertionError: libcuda.so cannot found!",),
    ),
    "no-driver": Signature(
        "no NVIDIA driver",
        r"Found no NVIDIA driver",
        "driver-absent",
        "run",
        "there is no NVIDIA driver",
        (_NO_DRIVER,),
        examples=("RuntimeError: Found no NVIDIA driver on your system.",),
    ),
    "error-34": Signature(
        "stub lib|StubLib|STUB",
        r"CUDA driver is a stub library|cudaErrorStubLibrary|CUDA_?ERROR_?STUB_?LIBRARY",
        "driver-shadowed",
        "run",
        "the toolkit's stub was loaded in the driver's place (error 34)",
        (("a stubs folder is on LD_LIBRARY_PATH or in a RUNPATH", "take it out"),),
        examples=("CUDA driver is a stub library", "cudaErrorStubLibrary", "CUDA_ERROR_STUB_LIBRARY"),
    ),
    "error-35": Signature(
        "nsufficient|too old",
        r"driver version is insufficient|cudaErrorInsufficientDriver|driver on your system is too old",
        "driver-too-old",
        "run",
        "the driver is missing, or too old for this CUDA major (error 35)",
        (("the driver is too old", _UPGRADE), _OLDER_BUILD, _NO_DRIVER),
        examples=(
            "CUDA driver version is insufficient for CUDA runtime version",
            "cudaErrorInsufficientDriver",
            "The NVIDIA driver on your system is too old",
        ),
    ),
    "error-209": Signature(
        "kernel image|NoKernel|BINARY",
        r"no kernel image is available|cudaErrorNoKernelImage|CUDA_?ERROR_?NO_?BINARY_?FOR_?GPU",
        "arch-uncovered",
        "run",
        "nothing in the build runs on that GPU (error 209)",
        (
            (
                "it was built for other architectures",
                "add the GPU's to CMAKE_CUDA_ARCHITECTURES or TORCH_CUDA_ARCH_LIST",
            ),
            ("the wheel is older than the GPU, or has dropped it", "install one for another CUDA release"),
        ),
        examples=(
            "no kernel image is available for execution on the device",
            "cudaErrorNoKernelImageForDevice",
            "CUDA_ERROR_NO_BINARY_FOR_GPU",
        ),
    ),
    "error-222": Signature(
        "PTX|Ptx",
        r"PTX was compiled with an unsupported toolchain|UnsupportedPtxVersion|UNSUPPORTED_?PTX_?VERSION",
        "driver-ptx",
        "run",
        "the driver is too old for the PTX in this build (error 222)",
        (
            ("the build has no machine code for the GPU", "add its architecture"),
            ("the driver is older than the toolkit", _UPGRADE),
        ),
        examples=(
            "the provided PTX was compiled with an unsupported toolchain",
            "cudaErrorUnsupportedPtxVersion",
            "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        ),
    ),
    "error-803": Signature(
        "display driver|ismatch|MISMATCH",
        r"unsupported display driver / cuda|SystemDriverMismatch|SYSTEM_?DRIVER_?MISMATCH"
        r"|Driver/library version mismatch",
        "driver-mismatch",
        "run",
        "libcuda does not belong to the kernel module (error 803)",
        (
            ("the driver was upgraded without a reboot", "reboot"),
            ("an image carries its own libcuda", "take its compat folder off the loader's path"),
        ),
        examples=(
            "system has unsupported display driver / cuda driver combination",
            "cudaErrorSystemDriverMismatch",
            "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
            "Failed to initialize NVML: Driver/library version mismatch",
        ),
    ),
    "error-804": Signature(
        "forward compat|CompatNot|COMPAT",
        r"forward compatibility was attempted|CompatNotSupportedOnDevice|COMPAT_?NOT_?SUPPORTED",
        "driver-mismatch",
        "run",
        "a forward-compatibility libcuda was loaded for a GPU that does not support it (error 804)",
        (
            ("the image's CUDA is newer than the driver", _UPGRADE),
            ("cuda-compat is on the loader's path", "remove that package"),
        ),
        examples=(
            "forward compatibility was attempted on non supported HW",
            "cudaErrorCompatNotSupportedOnDevice",
            "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
        ),
    ),
    "cpu-fallback": Signature(
        "no usable GPU|without GPU|failed to initialize CUDA|GPU offload",
        r"no usable GPU found|(?<!bitsandbytes was )compiled without GPU (?:offload )?support"
        r"|not compiled with GPU offload|failed to initialize CUDA",
        "cuda-absent",
        "run",
        "llama.cpp fell back to the CPU",
        (
            ("it was built without CUDA", "configure with -DGGML_CUDA=ON"),
            ("libggml-cuda.so cannot find cudart or cuBLAS, and is dropped in silence", _ON_PATH),
            _NO_DRIVER,
        ),
        examples=(
            "warning: no usable GPU found, --gpu-layers option will be ignored",
            "llama.cpp was compiled without GPU support",
            "warning: not compiled with GPU offload support",
            "ggml_cuda_init: failed to initialize CUDA",
        ),
        is_effect=True,
        is_fallback=True,
    ),
    "removed-field": Signature(
        "cudaDeviceProp",
        r"cudaDeviceProp\W{1,3}(?:\{aka [^}]{1,40}\} )?has no member (?:named )?\W?"
        r"((?:memoryC|c)lockRate|computeMode|deviceOverlap|kernelExecTimeoutEnabled)",
        "compile-failed",
        "compile",
        "the code uses cudaDeviceProp's {}, which CUDA 13 has removed",
        (("the project was written for CUDA 12", "build it with CUDA 12, or take a newer release of it"),),
        examples=(
            'error: class "cudaDeviceProp" has no member "clockRate"',
            'error: class "cudaDeviceProp" has no member "memoryClockRate"',
            "error: 'struct cudaDeviceProp' has no member named 'computeMode'",
            'error: class "cudaDeviceProp" has no member "deviceOverlap"',
            'error: class "cudaDeviceProp" has no member "kernelExecTimeoutEnabled"',
        ),
    ),
    "build-fallback": Signature(
        "Disabling CUDA",
        r"Disabling CUDA support",
        "cuda-absent",
        "compile",
        "the project has turned CUDA off, and builds for the CPU",
        (("it has not found nvcc, or a library such as cuDNN", "its output says which: install that"),),
        examples=("-- Disabling CUDA support for dlib.",),
        is_effect=True,
        is_fallback=True,
    ),
    "package-fallback": Signature(
        "CUDAExecutionProvider|GPU libraries|CUDA initialization|bitsandbytes was",
        r"Failed to create CUDAExecutionProvider|provider 'CUDAExecutionProvider' is not in available"
        r"|Cannot dlopen some GPU libraries|UserWarning: CUDA initialization:"
        r"|bitsandbytes was compiled without GPU",
        "cuda-absent",
        "run",
        "a package could not use CUDA, and went on without it",
        (
            ("a CUDA library that it opens is missing, or of another major", "install the one that it names"),
            ("its CPU-only wheel is installed", "install its wheel for CUDA"),
            _NO_DRIVER,
        ),
        examples=(
            "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*.",
            "UserWarning: Specified provider 'CUDAExecutionProvider' is not in available provider names.",
            "Cannot dlopen some GPU libraries. Please make sure the missing libraries are installed",
            "UserWarning: CUDA initialization: Unexpected error from cudaGetDeviceCount().",
            "The installed version of bitsandbytes was compiled without GPU support.",
        ),
        is_effect=True,
        is_fallback=True,
    ),
}
