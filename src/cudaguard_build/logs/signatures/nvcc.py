"""nvcc and its tools, CMake and FindCUDA."""

from ..signature import Cause, Role, Signature

_HEADER = r"(?P<header>(?!cuda_(?:bf16|fp[48])\.)(?:nvtx3/|cupti|cooperative_groups|driver_types|vector_types|device_launch_parameters|cu(?:da|blas|fft|rand|solver|sparse)|nvml|nvrtc|nvtoolsext|npp|nccl|crt/|thrust/|(?P<cub>cub/)|nv/)[\w/]{0,40}(?:\.(?:h|cuh|hpp))?)"
_OLDER_GCC = (
    Cause(
        "gcc[[ {gcc}]] is newer than this toolkit[[ ({cuda})]] supports",
        "install an older g++[[ (g++-{newest_gcc})]] and select it with export CUDAHOSTCXX[[=g++-{newest_gcc}]] or nvcc's -ccbin option; then use a clean build directory",
        "-torch-build -windows",
    ),
    Cause(
        "gcc[[ {gcc}]] is newer than this toolkit[[ ({cuda})]] supports",
        "install an older gcc and g++, and set CC and CXX to them[[: export CC=gcc-{newest_gcc} CXX=g++-{newest_gcc}]]",
        "torch-build -windows",
    ),
)
_NEWER_TOOLKIT = Cause(
    "an old nvcc, such as the distribution's /usr/bin/nvcc, hides a newer toolkit",
    "install a newer toolkit, and put its bin directory first on PATH",
    "-windows",
)
_NO_NVCC = (
    Cause(
        "a toolkit is installed, but CUDA_HOME does not point to it",
        "export CUDA_HOME=/usr/local/cuda[[-{cuda}]] (the directory that contains bin/nvcc), and put its bin directory on PATH",
        "-cmake -windows",
    ),
    Cause(
        "a toolkit is installed, but is not on PATH",
        "export CUDACXX=/usr/local/cuda[[-{cuda}]]/bin/nvcc CUDAToolkit_ROOT=/usr/local/cuda[[-{cuda}]], or put the toolkit's bin directory on PATH",
        "cmake -windows",
    ),
    Cause(
        "the toolkit is not installed, or CUDA_PATH does not point to it",
        "install the CUDA Toolkit, set CUDA_PATH and CUDA_HOME to its directory, and open a new prompt",
        "windows",
    ),
    Cause(
        "Visual Studio is missing the CUDA integration, or is newer than the toolkit",
        "install a current toolkit after Visual Studio, or configure a clean build directory with -G Ninja from an x64 developer prompt",
        "windows cmake",
    ),
    Cause(
        "conda's cudatoolkit package and the torch wheels do not include nvcc",
        "conda install cuda-toolkit (the version that matches torch's CUDA), and export CUDA_HOME=$CONDA_PREFIX",
        "conda",
    ),
    Cause(
        "no toolkit is installed; the driver, the torch wheels and runtime images do not include nvcc",
        "install the CUDA Toolkit, or use an nvidia/cuda devel image",
    ),
    Cause(
        "torch ignores CUDA_HOME because it is a CPU-only build, or a very old version that found no GPU",
        "install a CUDA wheel of torch first, and pass --no-build-isolation",
        "-cmake|torch|torch-build",
    ),
)

SIGNATURES = {
    "home-is-a-list": Signature(
        "the shell",
        {
            r"(?<![^ '\"])(?![a-z]:/)(?P<home>[^ '\":]{0,100}:/\S{1,200})/bin/nvcc'?(?:: (?:not found|no such)|(?<=nvcc'))": "sh: 1: :/opt/cuda/bin/nvcc: not found",
            r"(?P<home>/[^ ':]{1,200}:)/bin/nvcc": "error: command '/opt/cuda:/bin/nvcc' failed",
        },
        "nvcc-absent",
        "compile",
        "CUDA_HOME is a list of paths ({home}), so nvcc was not found",
        (
            Cause(
                "CUDA_HOME was set like PATH, with a colon",
                "set CUDA_HOME to a single directory: export CUDA_HOME=/usr/local/cuda[[-{cuda}]]",
            ),
        ),
        hides=("lone-nvcc", "no-nvcc"),
    ),
    "no-nvcc": Signature(
        "CMake, FindCUDA, the shell, torch, setuptools and projects' own checks",
        {
            r"no cmake_cuda_compiler could be found": "No CMAKE_CUDA_COMPILER could be found.",
            r"cmake_cuda_compiler: \S{1,200} is not a full path": "The CMAKE_CUDA_COMPILER: nvcc is not a full path",
            r"cmake_cuda_compiler.not.?(?:set|found)": "CMAKE_CUDA_COMPILER not set, after EnableLanguage",
            r"(?:failed to|could not|cannot|couldn't) find '?nvcc": "Could not find `nvcc` executable in any searched paths",
            r"nvcc'?:? (?:(?:command |was )?not found|no such file|is not recognized)": "sh: 1: nvcc: not found",
            r"no such file or directory: '\S{0,200}nvcc'": "No such file or directory: '/usr/local/cuda/bin/nvcc'",
            r"nvcc binary could not be located": "The nvcc binary could not be located in your $PATH",
            r"(?<!-- )cuda toolkit not found": "CMake Error: CUDA Toolkit not found",
            r"cuda_home (?:environment variable is not set|does not exist|is not set)": "OSError: CUDA_HOME environment variable is not set.",
            r"cuda was not found on the system": "CUDA was not found on the system, please set the CUDA_HOME",
            r"specify cuda_toolkit_root_dir": "Specify CUDA_TOOLKIT_ROOT_DIR",
            r"could not find cuda \(missing:.{0,60}cuda_nvcc": "Could NOT find CUDA (missing: CUDA_NVCC_EXECUTABLE)",
            r"but we cannot find the cuda libraries": "uses CUDA but we cannot find the CUDA libraries.",
            r"'(?:nonetype' object has no attribute|bare_metal_version' is not).{0,10}(?:cuda_dir|defined)": "NameError: name 'bare_metal_version' is not defined",
            r"cuda_dir \+ \"/bin/nvcc\".{0,200}nonetype": 'check_output([cuda_dir + "/bin/nvcc"]) TypeError: unsupported operand type(s) for +: NoneType',
            r"nvcc(?:\.exe)?' failed: no such file": "error: command '/usr/local/cuda/bin/nvcc' failed: No such file or directory",
            r"nvcc(?:\.exe)?'? (?:is not (?:found|in (?:the )?path)|could not be found)": "nvcc is not found in PATH",
            r"command 'nvcc' not found": "Command 'nvcc' not found, but can be installed with",
            r"cuda_toolkit_root_dir not found or specified.{0,400}?(?:cmake error|errors occurred)": "CUDA_TOOLKIT_ROOT_DIR not found or specified CMake Error at x",
            r"could not find compiler set in environment variable cudacxx": "Could not find compiler set in environment variable CUDACXX",
            r"cannot find cuda_home": "Cannot find CUDA_HOME. CUDA must be available to build the package.",
            r"(?:error:|\(message\):) (?:no cuda (?:toolkit|compiler|installation) (?:was )?found|cuda (?:sdk |compiler )?(?:was )?not found|(?:could not|cannot|unable to) (?:find|locate) (?:the )?cuda(?: toolkit| installation| path|\.| $))": "ERROR: cuda not found",
            r"failed to (?:execute|run) '?nvcc": "Failed to execute nvcc",
        },
        "nvcc-absent",
        "compile",
        "nvcc was not found",
        _NO_NVCC,
    ),
    "lone-nvcc": Signature(
        "nvcc",
        {
            r"(?P<tool>cicc|ptxas|cudafe\+\+|fatbinary): (?:command )?not found": "sh: 1: cicc: not found",
            r"couldn't find cuda library root": "Couldn't find CUDA library root.",
        },
        "nvcc-absent",
        "compile",
        "nvcc did not find the rest of its toolkit[[, such as {tool}]]",
        (
            Cause(
                "nvcc is run through a symlink or a copy outside its toolkit",
                "run the real nvcc: put the toolkit's bin directory first on PATH, and set CUDACXX to the nvcc in it",
            ),
            Cause(
                "the toolkit is incomplete, for example if only conda's cuda-nvcc is installed",
                "install the full cuda-toolkit package, or put the toolkit's nvvm/bin directory on PATH",
            ),
        ),
    ),
    "incomplete": Signature(
        "the compiler, CMake and FindCUDA",
        {
            rf"fatal error: '?{_HEADER}(?:: no such|' file not found)": "fatal error: cublas_v2.h: No such file or directory",
            rf"(?:cannot|could not) open (?:include|source) file:? ['\"]{_HEADER}['\"]": "Cannot open include file: 'cuda_runtime.h'",
            r"could not find cuda(?:toolkit)? \(missing: (?!.{0,60}cuda_nvcc)(?P<part>\w{1,40})": "Could NOT find CUDAToolkit (missing: CUDA_CUDART)",
            r"links to:? (?:target )?\"?(?P<part>cuda::\w{1,40})": 'Target "app" links to: CUDA::cublas',
            r"set to notfound.{0,300}?(?P<part>cuda_\w{1,30}_library|cuda_toolkit_include)": "they are set to NOTFOUND. CUDA_CUDART_LIBRARY (ADVANCED)",
            r"unable to find (?P<part>cuda_runtime\.h|cudart library)": 'Unable to find cuda_runtime.h in "/usr/include"',
            r"failed to find (?P<part>nvtoolsext)": "Failed to find nvToolsExt",
        },
        "toolkit-incomplete",
        "compile",
        "the toolkit that the build found is missing [[{header}]][[{part}]]",
        (
            Cause(
                "CUDA 13 moved Thrust, CUB and libcu++ to include/cccl, which only nvcc searches by itself",
                "add the toolkit's include/cccl directory to the host compiler's -I options or to CPATH",
                "in_cccl",
            ),
            Cause(
                "the toolkit is older than CUDA 11, the first version to include CUB",
                "install CUDA 11 or later, or download CUB and point to it with CUB_HOME or -I",
                "cub",
            ),
            Cause(
                "the build found only part of the toolkit",
                "set CUDAToolkit_ROOT and CUDA_TOOLKIT_ROOT_DIR to the toolkit's directory, and use a clean build directory",
                "cmake",
            ),
            Cause(
                "the build does not search the toolkit's directories",
                "set CUDA_HOME to the toolkit's directory, and add the directory with its headers to CPATH",
                "-cmake -windows",
            ),
            Cause(
                "conda splits the toolkit into several packages, and puts the headers under targets/",
                "conda install cuda-toolkit (the same CUDA version), and export CPATH=$CONDA_PREFIX/targets/x86_64-linux/include",
                "conda",
            ),
            Cause(
                "the development package for that component is not installed",
                "install the full CUDA Toolkit or the component's -dev package; in Docker, use a devel image",
            ),
            Cause(
                "the component was removed from newer toolkits, as nvToolsExt, nppicom and cublas_device were",
                "use a newer release of the project, torch or CMake, or use an older toolkit",
                "part",
            ),
            Cause(
                "the toolkit was installed from NVIDIA's pip wheels",
                "run `cudaguard link-toolkit`, and use the directory that it creates",
                "-windows",
            ),
        ),
    ),
    "host-compiler": Signature(
        "nvcc and torch",
        {
            r"/usr/include/[\w/-]{1,60}\.h\(\d{1,5}\): error: (?:invalid argument to )?attribute \"__": '/usr/include/stdio.h(183): error: attribute "__malloc__" does not take arguments',
            r"unsupported (?:gnu|clang) version(?:! gcc versions later than (?P<limit>\d{1,2}))?": "unsupported GNU version! gcc versions later than 13 are not supported!",
            r"\((?P<gcc>[\d.]{1,8})\) is greater than the maximum required version by cuda (?P<cuda>\d\d\.\d)": "g++ (13.2.0) is greater than the maximum required version by CUDA 11.8.",
            r"parameter packs not expanded with '\.\.\.'.{0,300}(?:argtypes|function\(_functor)": "error: parameter packs not expanded with '...': 435 | function(_Functor&& __f)",
            r"identifier \"(?:_float(?:32|64|128)x?|__builtin_ia32_\w{1,30}|__builtin_dynamic_object_size|__type_pack_element)\" is undefined": 'error: identifier "_Float32" is undefined',
            r"cuda_host_compiler.{0,40}cannot be found": "CMAKE_CUDA_HOST_COMPILER cannot be found",
            r"cannot call member function .{0,120}(?P<sharable>_m_set_sharable)": "error: cannot call member function 'void std::basic_string<C>::_Rep::_M_set_sharable()' without object",
            r"/include/c\+\+/[\d.]{1,8}/(?:type_traits|bits/\w{1,30}\.h|tuple|chrono)\(\d{1,5}\): error: (?:identifier \"__|type name is not allowed|user-defined literal|expected a)": '/usr/include/c++/14/type_traits(10): error: identifier "__is_array" is undefined',
            r"/include/(?:[\w-]{1,30}/)?bits/(?:floatn|floatn-common|math-vector)\.h\(\d{1,5}\): error": "/usr/include/bits/floatn.h(86): error: invalid combination of type specifiers",
        },
        "host-compiler",
        "compile",
        "nvcc[[ {cuda}]] does not work with its host compiler[[: it supports gcc up to {limit}]]",
        (
            *_OLDER_GCC,
            _NEWER_TOOLKIT,
            Cause(
                "the compiler is newer than this toolkit supports",
                "use a newer toolkit, or an older compiler",
                "windows",
            ),
            Cause(
                "the first release of CUDA 10.1 has a bug with gcc's basic_string",
                "install CUDA 10.1 Update 2 or later",
                "sharable",
            ),
            Cause(
                "nvcc's version check may be the only problem",
                "try NVCC_APPEND_FLAGS=-allow-unsupported-compiler",
                "limit",
            ),
        ),
    ),
    "no-host-compiler": Signature(
        "nvcc and gcc",
        {
            r"failed to preprocess host compiler properties": "nvcc fatal   : Failed to preprocess host compiler properties.",
            r"(?:cannot execute|error trying to exec) 'cc1plus'": "gcc: fatal error: cannot execute 'cc1plus': execvp",
            r"gcc: no such file or directory nvcc fatal": "gcc: No such file or directory nvcc fatal : x",
        },
        "host-compiler",
        "compile",
        "the host compiler cannot compile C++",
        (
            Cause(
                "g++ is missing, or its version differs from gcc's",
                "install the g++ that matches gcc (see gcc --version), or set CUDAHOSTCXX, CC and CXX to a working compiler",
            ),
        ),
    ),
    "native": Signature(
        "CMake, nvcc and torch",
        {
            r"is set to \"?native\"?, but no": 'CUDA_ARCHITECTURES is set to "native", but no GPU was detected.',
            r"unsupported gpu architecture '(?:compute|sm)_(?:no\b|native|')": "Unsupported gpu architecture 'compute_No CUDA devices found.'",
            r"value 'native' is not defined for option": "Value 'native' is not defined for option 'gpu-architecture'",
        },
        "arch-native",
        "compile",
        "the build could not resolve the architecture `native` to a GPU architecture",
        (
            Cause(
                "the build runs with no GPU, for example in a container or on a login node",
                "pass the architecture of the target GPU, for example -DCMAKE_CUDA_ARCHITECTURES=86",
            ),
            Cause(
                "llama.cpp uses `native` by default",
                "add -DGGML_NATIVE=OFF, or CUDA_DOCKER_ARCH=sm_86 if you build with the Makefile",
                "ggml",
            ),
            Cause(
                "nvcc is older than 11.6 or CMake is older than 3.24, the first versions to support `native`",
                "set the architecture explicitly, or upgrade nvcc or CMake",
            ),
        ),
        hides=("architecture",),
    ),
    "architecture": Signature(
        "nvcc, ptxas, NVRTC, LLVM, FindCUDA and projects' own checks",
        {
            r"unsupported gpu architecture ['\"]?(?:compute|sm)_(?P<arch>\d{1,4}[af]?)": "nvcc fatal   : Unsupported gpu architecture 'compute_61'",
            r"value '(?:compute|sm)_(?P<arch>\d{2,3}[af]?)' is not defined for option": "ptxas fatal : Value 'sm_120' is not defined for option 'gpu-name'",
            r"invalid value for (?P<nvrtc>--gpu-architecture)": "nvrtc: error: invalid value for --gpu-architecture (-arch)",
            r"sm (?P<arch>\d{1,2}\.?\d)x? requires cuda": "SM 12.0 requires CUDA >= 12.8",
            r"unsupported cuda architecture (?:sm_|compute_)?(?P<arch>\d{2,3})": "error: Unsupported CUDA architecture sm_30",
            r"'sm_(?P<arch>\d{2,3}[af]?)' is not a recognized processor": "'sm_120' is not a recognized processor for this target",
            r"unknown cuda architecture name (?P<arch>\d{1,2}\.\d)": "Unknown CUDA Architecture Name 12.0 in CUDA_SELECT_NVCC_ARCH_FLAGS",
        },
        "arch-unsupported",
        "compile",
        "this CUDA version[[ ({cuda})]] cannot compile for the GPU architecture[[ {arch}]]",
        (
            Cause(
                "CUDA {dropped} dropped support for this architecture",
                "remove {arch} from CMAKE_CUDA_ARCHITECTURES, TORCH_CUDA_ARCH_LIST or the -gencode flags; to build for such a GPU, use a toolkit older than {dropped}",
            ),
            Cause(
                "the nvcc that ran is older than CUDA {added}, which added this architecture",
                "install CUDA {added} or later, put it first on PATH, and point CUDA_HOME and CUDACXX to it; an old /usr/bin/nvcc is often found first",
            ),
            Cause(
                "the toolkit is older than CUDA {long_since} (see nvcc --version)",
                "install a newer toolkit, but one older than {dropped}",
            ),
            Cause(
                "the CUDA version bundled with the package is older than the GPU",
                "upgrade torch, Triton or CuPy to a build for a newer CUDA version: 11.8 or later for an RTX 40 or H100, 12.8 for an RTX 50[[; for torch: {install_torch}]]",
                "python|nvrtc -torch-build -dropped",
            ),
            Cause(
                "the toolkit does not support the GPU",
                "use a toolkit that supports this GPU",
                "-added -dropped",
            ),
            Cause(
                "an older architecture may be enough",
                "list only architectures that this toolkit supports, and include PTX: TORCH_CUDA_ARCH_LIST=7.5+PTX, or CMAKE_CUDA_ARCHITECTURES=75",
                "-dropped -nvrtc",
            ),
        ),
    ),
    "architecture-too-low": Signature(
        "nvcc and ptxas",
        {
            r"requires \.target sm_(?P<arch>\d{2,3})": "Feature '.bf16' requires .target sm_80 or higher",
            r"not supported on \.target 'sm_(?P<target>\w{2,4})'": "Instruction 'mma' not supported on .target 'sm_120'",
            r"identifier \"__(?:hfma2|hmul2|hadd2?|hsub2?|hmax|dp4a|shfl\w{0,12})\" is undefined": 'error: identifier "__hfma2" is undefined',
            r"overloaded function \"atomicadd\" matches the argument list.{0,60}(?:double|half)": 'no instance of overloaded function "atomicAdd" matches the argument list argument types are: (double *, double)',
        },
        "arch-unsupported",
        "compile",
        "the code is compiled for a GPU architecture[[ ({target})]] that it does not support[[; it needs {arch} or later]]",
        (
            Cause(
                "the architecture list includes one that is too old, often by default",
                "list only your GPU's architecture[[ ({dotted} or later)]] in TORCH_CUDA_ARCH_LIST or CMAKE_CUDA_ARCHITECTURES",
            ),
            Cause(
                "the GPU itself is too old for this code",
                "use an older release of the project, or disable those kernels",
            ),
        ),
    ),
    "no-architectures": Signature(
        "CMake",
        {
            r"cuda_architectures (?:is empty for target|must be non-empty|must be valid)": "CMAKE_CUDA_ARCHITECTURES must be non-empty if set."
        },
        "arch-unsupported",
        "compile",
        "no CUDA architecture is set in CMake",
        (
            Cause(
                "no architecture was given, or CMake could not find nvcc to get the default",
                "in a clean build directory, pass -DCMAKE_CUDA_ARCHITECTURES=86 (use your GPU's architecture) and -DCMAKE_CUDA_COMPILER=/usr/local/cuda/bin/nvcc",
            ),
            *_OLDER_GCC,
        ),
        Role.EFFECT,
    ),
    "glibc": Signature(
        "nvcc",
        {
            r"exception specification is incompatible with that of previous function ['\"]?(?P<function>sinpi|cospi|rsqrt)": 'exception specification is incompatible with that of previous function "cospi"'
        },
        "glibc-clash",
        "compile",
        "the math headers of the toolkit[[ ({cuda})]] conflict with glibc's declaration of {function}",
        (
            Cause(
                "glibc is 2.41 or later",
                "use a newer toolkit, or add noexcept(true) to those declarations in crt/math_functions.h; `cudaguard link-toolkit` patches a copy",
            ),
        ),
    ),
    "parts": Signature(
        "ptxas, nvlink, CCCL and FindCUDA",
        {
            r"unsupported \.version (?P<new>\d{1,2}\.\d); current version is '(?P<old>\d{1,2}\.\d)": "Unsupported .version 9.1; current version is '9.0'",
            r"compiler and cuda toolkit headers are incompatible": "CUDA compiler and CUDA toolkit headers are incompatible",
            r"newer than toolkit": "nvlink fatal : Input file 'k.o' newer than toolkit (124 vs 120)",
            r"but the cuda headers say the version is": "FindCUDA says CUDA version is 11.5, but the CUDA headers say the version is 12.1.",
            r"two conflicting cuda installs": "Found two conflicting CUDA installs",
            r"version of cub in your include path is not compatible": "The version of CUB in your include path is not compatible with this release of Thrust.",
            r"macro \"__cudalaunch\" (?:passed|requires)": 'macro "__cudaLaunch" passed 2 arguments, but takes just 1',
        },
        "parts-mismatch",
        "compile",
        "the toolkit's components are not from one release[[: PTX {new} was passed to an assembler that supports {old}]]",
        (
            Cause(
                "two toolkits are mixed, often one in /usr/bin or conda with one in /usr/local/cuda",
                "put one toolkit's bin directory first on PATH, point CUDA_HOME and CUDACXX to that toolkit, and remove the other",
            ),
            Cause(
                "one of NVIDIA's wheels or conda packages was upgraded without the others",
                "install them all through cuda-toolkit, at the same version",
            ),
        ),
    ),
    "toolkit-too-old": Signature(
        "nvcc, CMake and projects' own checks",
        {
            r"value 'c\+\+(?:17|20)' is not defined for option 'std'": "nvcc fatal : Value 'c++17' is not defined for option 'std'",
            r"requires the language dialect \"cuda(?:14|17|20)\"": 'Target "ggml" requires the language dialect "CUDA17"',
            r"unknown option '-{0,2}(?:generate-dependencies-with-compile|forward-unknown\S{0,24}|compress-mode\S{0,8}|threads)'": "nvcc fatal : Unknown option '-generate-dependencies-with-compile'",
            r"only supported on cuda (?P<wanted>\d\d\.\d) and above": "FlashAttention is only supported on CUDA 11.7 and above.",
            r"cuda (?P<wanted>\d\d\.\d) or (?:higher|later|above|newer) is required": "CUDA 12.0 or higher is required to build the package.",
            r"could not find cuda\w{0,7}: found unsuitable version \"(?P<cuda>\d{1,2}\.\d)": 'Could NOT find CUDA: Found unsuitable version "10.1", but required is',
            r"identifier \"(?:cublas_(?:compute|tf32)\w{1,30}|cublascomputetype_t|__nv_(?:bfloat16|fp8\w{0,8})|cuda(?:graph|mallocasync|mempool)\w{0,30}|cutensormap\w{0,20})\" is undefined": 'error: identifier "CUBLAS_COMPUTE_32F" is undefined',
            r"cuda (?:toolkit |compiler )?(?:version )?must be (?:at least|>=) ?(?P<wanted>\d{1,2}\.\d)": "CUDA version must be at least 12.4",
            r"(?:error:|\(message\):) [^:]{0,80}?requires (?:at least cuda|cuda (?:toolkit )?(?:version )?(?:>= ?|at least )) ?(?P<wanted>\d{1,2}(?:\.\d)?)": "RuntimeError: this package requires CUDA >= 12.1",
            r"(?:error:|\(message\):) [^:]{0,80}?requires cuda (?P<wanted>\d{1,2}(?:\.\d)?) or (?:higher|later|above|newer)": "CMake Error at x (message): PyTorch requires CUDA 12.0 or above.",
            r"nvcc fatal ?: unknown option '-{0,2}(?:std=c\+\+\d\d|extended-lambda|static-global-template-stub\S{0,8}|diag-suppress\S{0,8})'": "nvcc fatal : Unknown option '-extended-lambda'",
            r"cuda_(?:bf16|fp8|fp4)\.h'?: no such file": "fatal error: cuda_fp8.h: No such file or directory",
        },
        "compile-failed",
        "compile",
        "the nvcc that ran[[ ({cuda})]] is too old for this project[[, which requires CUDA {wanted}]]",
        (
            Cause(
                "an old toolkit, such as the distribution's /usr/bin/nvcc, is the only one installed or is found first",
                "install a newer toolkit[[ ({wanted} or later)]], point CUDA_HOME and CUDACXX to it, and put its bin directory first on PATH",
            ),
            Cause(
                "the project is too new for a toolkit that you cannot upgrade",
                "use an older or prebuilt release of the project",
            ),
        ),
    ),
    "removed-field": Signature(
        "nvcc",
        {
            r"cudadeviceprop\W{1,3}(?:\{aka [^}]{1,40}\} )?has no member (?:named )?\W?(?P<name>(?:memory)?clockrate|computemode|deviceoverlap|kernelexectimeoutenabled)": 'class "cudaDeviceProp" has no member "clockRate"',
            r"(?P<name>texture) is not a template": "error: texture is not a template",
            r"identifier \"(?P<name>cuda(?:un)?bindtexture\w{0,10}|cudathreadsynchronize)\" is undefined": 'identifier "cudaBindTexture" is undefined',
            r"namespace \"cub\" has no member \"(?P<name>max|min|sum|equality|\w{4,12}inputiterator|laneid)\"": 'namespace "cub" has no member "Max"',
            r"namespace \"thrust\" has no member \"(?P<name>device|sort|unique|pair|\w{1,12}_by_key)\"": 'namespace "thrust" has no member "device"',
        },
        "compile-failed",
        "compile",
        "the code uses {name}, which this toolkit[[ ({cuda})]] has removed or moved",
        (
            Cause(
                "the project was written for an older CUDA version",
                "use a newer release of the project, or build it with the previous CUDA major version; for Thrust, include the header that declares the function",
            ),
        ),
    ),
    "broken-nvcc": Signature(
        "CMake",
        {
            r"compiling the cuda compiler identification source": 'Compiling the CUDA compiler identification source file "CMakeCUDACompilerId.cu" failed.',
            r"failed to detect a default cuda arch": "Failed to detect a default CUDA architecture.",
            r"cuda compiler .{0,60}?\"[^\"]{1,200}\".{0,60}? is not able to compile": 'The CUDA compiler "/usr/bin/nvcc" is not able to compile a simple test program.',
            r"cuda compiler identification is unknown": "The CUDA compiler identification is unknown",
            r"compiler \S{0,200}nvcc cannot compile programs": "meson.build:1:0: ERROR: Compiler nvcc cannot compile programs.",
            r"failed to extract nvcc implicit link line": "Failed to extract nvcc implicit link line.",
            r"check for working cuda compiler: .{1,200}? -{1,2} broken": "Check for working CUDA compiler: /usr/bin/nvcc -- broken",
        },
        "compile-failed",
        "compile",
        "the build system could not compile its test program with nvcc",
        (
            Cause(
                "nvcc is not on PATH, or does not belong to the toolkit",
                "in a clean build directory, pass -DCMAKE_CUDA_COMPILER=/usr/local/cuda[[-{cuda}]]/bin/nvcc and -DCMAKE_CUDA_ARCHITECTURES",
                "-windows",
            ),
            *_OLDER_GCC,
            Cause(
                "Visual Studio is newer than the toolkit supports, or is missing the CUDA integration",
                "install a newer toolkit after Visual Studio, or use -G Ninja from an x64 developer prompt",
                "windows",
            ),
        ),
        Role.EFFECT,
    ),
    "build-fallback": Signature(
        "dlib and other projects",
        {
            r"looking for a cuda compiler - notfound": "-- Looking for a CUDA compiler - NOTFOUND",
            r"disabling cuda support": "-- Disabling CUDA support for dlib.",
            r"-- cuda toolkit not found": "-- CUDA Toolkit not found",
            r"cublas not found": "CMake Warning: cuBLAS not found",
        },
        "cuda-absent",
        "compile",
        "the project disabled CUDA and is building for the CPU",
        (
            *_NO_NVCC[:3],
            Cause(
                "the project did not find a library such as cuDNN",
                "install the library that the project's output reports as missing, and use a clean build directory",
            ),
        ),
        Role.FALLBACK,
    ),
    "old-compiler": Signature(
        "torch, nvcc and CCCL",
        {
            r"\.cu:\d{1,5}: .{0,400}?fatal error: (?:filesystem|optional|variant|string_view|span): no such file": "from k.cu:5: a.h:4:10: fatal error: filesystem: No such file or directory",
            r"(?:c\+\+\d\d or later compatible compiler is required|you need c\+\+\d\d) to (?:use|compile) (?:aten|pytorch)": "#error C++17 or later compatible compiler is required to use ATen.",
            r"build pytorch with a too old version of gcc": "You're trying to build PyTorch with a too old version of GCC. We need GCC 9 or later.",
            r"flag is not supported with the configured host compiler.{0,1000}?error": "nvcc warning : The -std=c++17 flag is not supported with the configured host compiler. Flag will be ignored. error: x",
            r"is less than the minimum required version by cuda": "g++ (4.8.5) is less than the minimum required version by CUDA 11.8",
            r"(?:libcu\+\+|cub|thrust) requires at least c\+\+ ?\d\d\. define": "#error Thrust requires at least C++17. Define CCCL_IGNORE_DEPRECATED_CPP_DIALECT",
        },
        "host-compiler",
        "compile",
        "the host compiler or the selected C++ standard is too old for these headers",
        (
            Cause(
                "gcc is too old, like the system gcc on CentOS 7",
                "install a gcc and g++ (9 or later) that this toolkit supports, put them first on PATH, and set CC, CXX and CUDAHOSTCXX to them",
                "-windows",
            ),
            Cause(
                "the project selects an old C++ standard",
                "change the project's -std option to the standard that the error names, or use a newer release of it",
            ),
        ),
    ),
    "samples-header": Signature(
        "the compiler",
        {
            r"(?P<header>helper_(?:cuda|functions|math|string|timer|gl|image)\w{0,8}\.h|cutil(?:_inline|_math)?\.h)['\"]?(?:: no such file| file not found)": "fatal error: helper_cuda.h: No such file or directory"
        },
        "toolkit-incomplete",
        "compile",
        "{header}, which is part of the CUDA samples, was not found",
        (
            Cause(
                "the toolkit has not included the samples since 11.6",
                "clone github.com/NVIDIA/cuda-samples, and add its Common directory with -I; replace the obsolete cutil with helper_cuda.h",
            ),
        ),
    ),
    "sdk-header": Signature(
        "the compiler and FFmpeg",
        {
            r"(?P<name>(?:nvcuvid|dynlink_nvcuvid|cuviddec|nvencodeapi|nvinfer\w{0,20}|nvonnxparser|optix)\.h)['\"]?(?:: no such file| file not found)": "fatal error: NvInfer.h: No such file or directory",
            r"'(?P<name>cuvid\w{3,30}|cuvideo\w{3,20})' (?:was not declared|does not name a type)": "error: 'cuvidDecodePicture' was not declared in this scope",
            r"error: (?:cuda|cuvid|nvenc|nvdec|cuda_nvcc) requested,? but not(?: all dependencies are satisfied: (?P<name>\w{1,20}))?": "ERROR: cuvid requested, but not all dependencies are satisfied: ffnvcodec",
        },
        "toolkit-incomplete",
        "compile",
        "the build is missing an NVIDIA SDK that is not part of the toolkit[[ (needed for {name})]]",
        (
            Cause(
                "the Video Codec SDK, TensorRT or OptiX is not installed, or not on the include path",
                "install that SDK, and add its include directory to CPATH and its lib directory to LIBRARY_PATH; FFmpeg needs nv-codec-headers on PKG_CONFIG_PATH",
            ),
            Cause(
                "the build enables a feature that you may not need",
                "disable the feature; in OpenCV, pass -DWITH_NVCUVID=OFF -DBUILD_opencv_cudacodec=OFF",
            ),
        ),
    ),
    "foreign-nvcc": Signature(
        "the shell",
        {
            r"nvcc(?:\.exe)?: (?:line 1: mz|cannot execute binary|exec format error)": "/opt/cuda/bin/nvcc: cannot execute binary file"
        },
        "nvcc-absent",
        "compile",
        "the nvcc that was found is for a different platform",
        (
            Cause(
                "the toolkit is for Windows or for a different processor",
                "install the toolkit for the build machine, and set CUDACXX to its nvcc",
            ),
        ),
    ),
}
