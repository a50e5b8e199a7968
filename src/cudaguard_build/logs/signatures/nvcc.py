"""nvcc and its tools, CMake and FindCUDA."""

from ...edits import PrependPathEntry, SetVariable, UseHostCompiler
from ...fixes.plan import reference
from .. import remedies, torch_installs
from ..signature import Cause, Role, Signature
from .common import AMD_GPU

_HEADER = r"(?P<header>(?!cuda_(?:bf16|fp[48])\.)(?:nvtx3/|cupti|cooperative_groups|driver_types|vector_types|device_launch_parameters|cu(?:da|blas|fft|rand|solver|sparse)|nvml|nvrtc|nvtoolsext|npp|nccl|crt/|thrust/|(?P<cub>cub/)|nv/)[\w/]{0,40}(?:\.(?:h|cuh|hpp))?)"
_OLDER_GCC = Cause(
    "gcc[[ {gcc}]] is newer than this toolkit[[ ({cuda})]] supports",
    "install an older gcc and g++[[ ({newest_gcc})]], make that g++ the host compiler (nvcc's -ccbin, or CMAKE_CUDA_HOST_COMPILER), and use a clean build directory",
    "-windows -gcc|-newest_gcc|gcc_refused",
    (UseHostCompiler("g++-{newest_gcc}"),),
)
_TOOLKIT_WITH_GCC = Cause(
    "the toolkit[[ ({cuda})]] is too old for this system's compiler or C library, as is common with the distribution's /usr/bin/nvcc",
    "install a toolkit together with a compiler that it accepts, and use a clean build directory",
    "-windows",
    (remedies.same_toolkit_again,),
)
_NO_NVCC = (
    AMD_GPU,
    Cause(
        "CUDA_HOME points to a directory without bin/nvcc, such as a runtime-only installation",
        "set it to a complete toolkit, or install one",
        "missing_nvcc -windows",
        (remedies.new_toolkit,),
    ),
    Cause(
        "a toolkit is installed, but the build does not find its nvcc",
        "put its bin directory on PATH, and name it in the build's variables",
        "-missing_nvcc -windows -image_build|toolkit_found",
        (remedies.use_toolkit,),
    ),
    Cause(
        "the image has no toolkit",
        "base this stage on an nvidia/cuda devel image",
        "container -toolkit_found",
    ),
    Cause(
        "no toolkit is installed; the driver, the torch wheels and conda's cudatoolkit do not include nvcc",
        "install one",
        "-missing_nvcc -windows -toolkit_found -image_build",
        (remedies.new_toolkit,),
    ),
    Cause(
        "Visual Studio is missing the CUDA integration, or is newer than the toolkit",
        "install a current toolkit after Visual Studio, or configure a clean build directory with -G Ninja from an x64 developer prompt",
        "windows cmake",
    ),
    Cause(
        "the toolkit is not installed, or CUDA_PATH does not point to it",
        "install the CUDA Toolkit, set CUDA_PATH and CUDA_HOME to its directory, and open a new prompt",
        "windows",
    ),
    Cause(
        "torch ignores CUDA_HOME because it is a CPU-only build",
        "install a CUDA wheel of torch first, and build with --no-build-isolation",
        "torch -torch_cuda",
    ),
)
_NEWER_NVCC = Cause(
    "an old toolkit, such as the distribution's /usr/bin/nvcc, is the only one installed or is found first",
    "install a newer toolkit[[ ({wanted} or later)]], or put the bin directory of one first on PATH; then use a clean build directory",
    "",
    (remedies.new_toolkit,),
)

SIGNATURES = {
    "home-is-a-list": Signature(
        "the shell",
        (
            r"(?<![^ '\"])(?![a-z]:/)(?P<home>[^ '\":]{0,100}:/\S{1,200})/bin/nvcc'?(?:: (?:not found|no such)|(?<=nvcc'))",
            r"(?P<home>/[^ ':]{1,200}:)/bin/nvcc",
        ),
        "nvcc-absent",
        "compile",
        "CUDA_HOME is a list of paths ({home}), so nvcc was not found",
        (
            Cause(
                "CUDA_HOME was set like PATH, with a colon",
                "set it to a single directory",
                "",
                (SetVariable("CUDA_HOME", "{toolkit}"),),
            ),
        ),
        hides=("lone-nvcc", "no-nvcc"),
    ),
    "clang": Signature(
        "clang",
        (r"cannot find (?:libdevice for sm_\d{2,3}|cuda installation)\W{1,3}provide",),
        "nvcc-absent",
        "compile",
        "clang found no CUDA toolkit that it supports",
        (
            Cause("clang does not search the toolkit's directory", "pass that directory with --cuda-path"),
            Cause("this clang is older than the toolkit", "use a newer clang, or an older toolkit"),
        ),
        hides=("no-nvcc",),
    ),
    "no-nvcc": Signature(
        "CMake, FindCUDA, the shell, torch, setuptools and projects' own checks",
        (
            r"(?:can't|did not) find (?:nvcc|cuda, which is required)",
            r"nvcc not in (?:the |your )?\$?path",
            r"the cuda (?:home|nvcc|include|lib\w{0,2}) path could not be located",
            r"cuda configuration error|could not find any (?:cuda\.h|nvcc|libcudart|cublas_api\.h)",
            r"no cmake_cuda_compiler could be found",
            r"cmake_cuda_compiler: \S{1,200} is not a full path",
            r"cmake_cuda_compiler.not.?(?:set|found)",
            r"(?:failed to|could not|cannot|couldn't) find '?nvcc",
            r"nvcc'?:? (?:(?:command |compiler |was )?not found|no such file|is not recognized)",
            r"no such file or directory: '\S{0,200}nvcc'",
            r"nvcc binary could not be located",
            r"(?<!-- )cuda toolkit not found",
            r"cuda_home (?:environment variable is not set|does not exist|is not set)",
            r"cuda was not found on the system",
            r"specify cuda_toolkit_root_dir",
            r"could not find cuda \(missing:.{0,60}cuda_nvcc",
            r"but we cannot find the cuda libraries",
            r"'(?:nonetype' object has no attribute|bare_metal_version' is not).{0,10}(?:cuda_dir|defined)",
            r"cuda_dir \+ \"/bin/nvcc\".{0,200}nonetype",
            r"nvcc(?:\.exe)?' failed: no such file",
            r"nvcc(?:\.exe)?'? (?:is not (?:found|in (?:the )?path)|could not be found)",
            r"command 'nvcc' not found",
            r"cuda_toolkit_root_dir not found or specified.{0,400}?(?:cmake error|errors occurred)",
            r"could not find compiler set in environment variable cudacxx",
            r"cannot find cuda_home",
            r"(?:error:|\(message\):) (?:no cuda (?:toolkit|compiler|installation) (?:was )?found|cuda (?:sdk |compiler )?(?:was )?not found|(?:could not|cannot|unable to) (?:find|locate) (?:the )?cuda(?: toolkit| installation| path|\.| $))",
            r"failed to (?:execute|run) '?nvcc",
            r"(?:unable|not able) to find(?:/configure)? (?:the )?cuda (?:sdk|toolkit|compiler|install)",
            r"could not find a cuda installation",
            r"(?:failed to find tool.{0,12}|exec: )\"?nvcc",
        ),
        "nvcc-absent",
        "compile",
        "nvcc was not found",
        _NO_NVCC,
    ),
    "lone-nvcc": Signature(
        "nvcc",
        (
            r"(?P<tool>cicc|ptxas|cudafe\+\+|fatbinary): (?:command )?not found",
            r"couldn't find cuda library root",
        ),
        "nvcc-absent",
        "compile",
        "nvcc did not find the rest of its toolkit[[, such as {tool}]]",
        (
            Cause(
                "nvcc is run through a symlink or a copy outside its toolkit",
                "run the real nvcc",
                "",
                (remedies.use_toolkit,),
            ),
            Cause(
                "the toolkit is incomplete, for example if only conda's cuda-nvcc is installed",
                "install a complete one",
                "",
                (remedies.new_toolkit,),
            ),
        ),
    ),
    "incomplete": Signature(
        "the compiler, CMake and FindCUDA",
        (
            r"dependency \"(?P<part>cuda)\" not found",
            r"couldn't find requested cuda module '(?P<part>\w{1,20})",
            r"error: (?P<part>libnpp) not found",
            rf"error: '?{_HEADER}(?:: no such|' file not found)",
            rf"(?:cannot|could not) open (?:include|source) file:? ['\"]{_HEADER}['\"]",
            r"could not find cuda(?:toolkit)? \(missing: (?!.{0,60}cuda_nvcc)(?P<part>\w{1,40})",
            r"links to:? (?:target )?\"?(?P<part>cuda::\w{1,40})",
            r"set to notfound.{0,300}?(?P<part>cuda_\w{1,30}_library|cuda_toolkit_include)",
            r"unable to find (?P<part>cuda_runtime\.h|cudart library)",
            r"failed to find (?P<part>nvtoolsext)",
            r"fatal error: (?P<vendored>third_party/gpus/\S{1,60}\.h): no such",
        ),
        "toolkit-incomplete",
        "compile",
        "the build did not find [[{header}]][[{part}]][[{vendored}]] in a toolkit",
        (
            Cause(
                "TensorFlow's headers look for the toolkit's under third_party/gpus/cuda/include",
                "create that directory in TensorFlow's include directory as a symlink to the toolkit's",
                "vendored",
            ),
            Cause(
                "CUDA 13 moved Thrust, CUB and libcu++ to include/cccl, which only nvcc searches by itself",
                "add that directory to the host compiler's include path",
                "in_cccl cuda>=13 -in_cuda_source",
                (PrependPathEntry("CPATH", "{toolkit}/include/cccl"),),
            ),
            Cause(
                "the toolkit is older than CUDA 11, the first version to include CUB",
                "install a newer one, or download CUB and point to it with CUB_HOME or -I",
                "cub cuda<11",
            ),
            Cause(
                "the component was removed from newer toolkits",
                "use a newer CMake or a newer release of the project, or an older toolkit",
                "removed",
            ),
            Cause(
                "the build found no toolkit, or only a part of one",
                "set CUDAToolkit_ROOT and CUDA_TOOLKIT_ROOT_DIR to the toolkit's directory, and use a clean build directory",
                "part -removed",
                (remedies.use_toolkit,),
            ),
            Cause(
                "conda puts the headers under targets/, where the build does not look",
                "add the environment's targets/x86_64-linux/include to CPATH",
                "header conda -windows -root",
            ),
            Cause(
                "the toolkit's include directory is not on the compiler's path",
                "add it with -I or through the environment",
                "header -on_include_path -in_toolkit -in_cuda_source -in_cccl|cuda<13",
                (PrependPathEntry("CPATH", "{toolkit}/include"),),
            ),
            Cause(
                "the toolkit is missing, is older than that component, or lacks its development files, as runtime images, NVIDIA's wheels and conda's cuda-nvcc do",
                "install the component's development package or a complete toolkit; in Docker, use a devel image",
                "-removed -vendored",
                (remedies.new_toolkit,),
            ),
        ),
        when="-project_header",
    ),
    "host-compiler": Signature(
        "nvcc and torch",
        (
            r"/usr/include/[\w/-]{1,60}\.h\(\d{1,5}\): error: (?:invalid argument to )?attribute \"__",
            r"unsupported (?:gnu|clang) version(?:! gcc versions later than (?P<limit>\d{1,2}))?",
            r"\((?P<gcc>[\d.]{1,8})\) is greater than the maximum required version by cuda (?P<cuda>\d\d\.\d)",
            r"parameter packs not expanded with '\.\.\.'.{0,300}(?:argtypes|function\(_functor)",
            r"identifier \"(?:_float(?:32|64|128)x?|__builtin_ia32_\w{1,30}|__builtin_dynamic_object_size|__type_pack_element)\" is undefined",
            r"cuda_host_compiler.{0,40}cannot be found",
            r"cannot call member function .{0,120}(?P<sharable>_m_set_sharable)",
            r"/include/c\+\+/[\d.]{1,8}/(?:type_traits|bits/\w{1,30}\.h|tuple|chrono)\(\d{1,5}\): error: (?:identifier \"__|type name is not allowed|user-defined literal|expected a)",
            r"/include/(?:[\w-]{1,30}/)?bits/(?:floatn|floatn-common|math-vector)\.h\(\d{1,5}\): error",
        ),
        "host-compiler",
        "compile",
        "nvcc[[ {cuda}]] does not work with its host compiler[[: it supports gcc up to {limit}]]",
        (
            Cause(
                "the first release of CUDA 10.1 has a bug with gcc's basic_string",
                "install CUDA 10.1 Update 2 or later",
                "sharable",
            ),
            _OLDER_GCC,
            _TOOLKIT_WITH_GCC,
            Cause(
                "the compiler is newer than this toolkit supports",
                "use a newer toolkit, or an older compiler",
                "windows",
            ),
            Cause(
                "nvcc's version check may be the only problem",
                "turn the check off",
                "limit limit>=11",
                (
                    SetVariable(
                        "NVCC_APPEND_FLAGS", reference("NVCC_APPEND_FLAGS") + " -allow-unsupported-compiler"
                    ),
                ),
            ),
        ),
    ),
    "hidden-by-opencv": Signature(
        "OpenCV's CMake code, which does not show nvcc's error",
        (r"cuda: autodetection arch list is empty",),
        "host-compiler",
        "compile",
        "all of OpenCV's trial compiles with nvcc failed",
        (
            _OLDER_GCC,
            Cause(
                "nvcc cannot use its host compiler for another reason",
                "configure with -DOPENCV_CMAKE_CUDA_DEBUG=1 to see the error",
                "-gcc_refused",
            ),
        ),
        Role.EFFECT,
    ),
    "no-host-compiler": Signature(
        "nvcc and gcc",
        (
            r"\bnvcc .{0,900}? (?:gcc|g\+\+): no such file or directory",
            r"failed to preprocess host compiler properties",
            r"(?:cannot execute|error trying to exec) 'cc1plus'",
            r"gcc: no such file or directory nvcc fatal",
        ),
        "host-compiler",
        "compile",
        "the host compiler cannot compile C++",
        (
            Cause(
                "g++ is missing, or its version differs from gcc's",
                "install the g++ of the same version as gcc, or set CUDAHOSTCXX, CC and CXX to a working compiler",
            ),
        ),
    ),
    "native": Signature(
        "CMake, nvcc and torch",
        (
            r"is set to \"?native\"?, but no",
            r"unsupported gpu architecture '(?:compute|sm)_(?:no\b|native|')",
            r"value '(?P<unknownWord>native)' is not defined for option",
        ),
        "arch-native",
        "compile",
        "the build could not resolve the architecture `native` to a GPU architecture",
        (
            Cause(
                "nvcc is older than 11.6, the first version to know `native`",
                "name the architecture instead, or install a newer toolkit",
                "unknown_word -asked_for cuda<11.6",
                (remedies.new_toolkit,),
            ),
            Cause(
                "nvcc is older than the GPU: it knows neither `native` nor architecture {asked_for}",
                "install a newer toolkit",
                "",
                (remedies.new_toolkit,),
            ),
            Cause(
                "the build runs with no GPU, for example in a container or on a login node",
                "name the target GPU's architecture, as in -DCMAKE_CUDA_ARCHITECTURES=86",
                "-unknown_word -has_gpu|container",
            ),
            Cause(
                "llama.cpp uses `native` by default",
                "add -DGGML_NATIVE=OFF, or CUDA_DOCKER_ARCH=sm_86 if you build with the Makefile",
                "ggml -asked_for",
            ),
            Cause(
                "CMake is older than 3.24, or its program that detects the GPU does not run with this driver",
                "name the architecture in CMAKE_CUDA_ARCHITECTURES[[ ({gpu})]]",
                "-asked_for cmake|-unknown_word",
            ),
        ),
        hides=("architecture",),
    ),
    "architecture": Signature(
        "nvcc, ptxas, NVRTC, LLVM, FindCUDA and projects' own checks",
        (
            r"unsupported gpu architecture ['\"]?(?:compute|sm)_(?P<arch>\d{1,4}[af]?)(?P<malformed>[+;,.][^ '\"]{1,40}(?=['\"]))?",
            r"value '(?:compute|sm)_(?P<arch>\d{2,3}[af]?)' is not defined for option",
            r"invalid value for (?P<byNvrtc>--gpu-architecture)",
            r"unsupported cuda architecture (?:sm_|compute_)?(?P<arch>\d{2,3})",
            r"'sm_(?P<arch>\d{2,3}[af]?)' is not a recognized (?P<byLlvm>processor)",
            r"unknown cuda architecture name (?P<arch>\d{1,2}\.\d)",
        ),
        "arch-unsupported",
        "compile",
        "the compiler[[ (CUDA {nvcc_version})]] does not know the GPU architecture[[ {arch}]]",
        (
            Cause(
                "the value {arch}{malformed} is in another tool's syntax",
                "give nvcc one plain number for each architecture, such as 86",
            ),
            Cause(
                "the compiler inside torch, CuPy, Triton or XLA is older than the GPU; the installed toolkit is not involved",
                "upgrade that package to a build for a newer CUDA version: 11.8 or later for an RTX 40 or H100, 12.8 for an RTX 50",
                "bundled number>=75",
                (torch_installs.newer_torch,),
            ),
            Cause(
                "the compiler inside the package no longer supports the GPU",
                "use a build of the package for an older CUDA version",
                "bundled number<75",
            ),
            Cause(
                "the toolkit is CUDA {dropped} or later, which dropped support for this architecture",
                "remove {number} from CMAKE_CUDA_ARCHITECTURES, TORCH_CUDA_ARCH_LIST or the -gencode flags, unless your GPU needs it",
                "-malformed -bundled cuda>=dropped",
                (remedies.gpu_architecture,),
            ),
            Cause(
                "your GPU needs this architecture, which a toolkit has only [[from CUDA {added} and ]]before CUDA {dropped}",
                "install such a toolkit, and use a clean build directory",
                "-malformed -bundled -cuda|cuda<added|cuda>=dropped gpu<75",
                (remedies.new_toolkit,),
            ),
            Cause(
                "the toolkit is so old that it predates this architecture",
                "compare nvcc's version with {dropped}; if it is lower, install a newer toolkit or remove {number}",
                "-malformed -bundled -cuda",
            ),
            Cause(
                "the nvcc that ran is older than CUDA {added}, which added this architecture; an old /usr/bin/nvcc is often found first",
                "install CUDA {added} or later, or put it first on PATH; then use a clean build directory",
                "-malformed -bundled -dropped cuda<added",
                (remedies.new_toolkit,),
            ),
            Cause(
                "another nvcc ran than that of CUDA {cuda}, which knows this architecture",
                "put that toolkit first on PATH, and use a clean build directory",
                "-malformed -bundled added cuda>=added cuda<dropped",
                (remedies.use_toolkit,),
            ),
            Cause(
                "the build lists an architecture that you do not need, or that does not exist",
                "list only architectures that this toolkit supports; the PTX of an older one also runs on a newer GPU",
                "-malformed -bundled -dropped",
            ),
        ),
    ),
    "jit-toolkit-too-old": Signature(
        "FlashInfer",
        (r"sm \d{1,2}\.?[\dx]x? requires cuda >= ?(?P<wanted>\d\d\.\d)",),
        "jit-toolkit",
        "compile",
        "the toolkit that compiles kernels on first use is older than CUDA {wanted}, which this GPU needs",
        (
            Cause(
                "CUDA_HOME or PATH leads to an older toolkit",
                "install a newer toolkit, and point both to it",
                "",
                (remedies.new_toolkit,),
            ),
        ),
    ),
    "architecture-too-low": Signature(
        "nvcc and ptxas",
        (
            r"requires \.target sm_(?P<arch>\d{2,3})",
            r"not supported on \.target 'sm_(?P<target>\w{2,4})'",
            r"identifier \"__(?:hfma2|hmul2|hadd2?|hsub2?|hmax|dp4a|shfl\w{0,12})\" is undefined",
            r"overloaded function \"atomicadd\" matches the argument list.{0,60}(?:double|half|real|scalar_t)",
        ),
        "arch-unsupported",
        "compile",
        "the code is compiled for a GPU architecture[[ ({target})]] that it does not support[[; it needs {arch} or later]]",
        (
            Cause(
                "the architecture list includes one that is too old, often by default",
                "list only your GPU's architecture[[ ({arch} or later)]] in TORCH_CUDA_ARCH_LIST, CMAKE_CUDA_ARCHITECTURES or nvcc's -arch option",
                "gpu>=arch",
                (remedies.gpu_architecture,),
            ),
            Cause(
                "the GPU itself does not support this code",
                "use another release of the project, or disable those kernels",
                "gpu<arch",
            ),
        ),
    ),
    "no-architectures": Signature(
        "CMake",
        (r"cuda_architectures (?:is empty for target|must be non-empty|must be valid)",),
        "arch-unsupported",
        "compile",
        "CMake has no valid CUDA architecture",
        (
            Cause(
                "no architecture was given, or CMake could not run nvcc to get the default or to check the value",
                "in a clean build directory, name your GPU's architecture, as in -DCMAKE_CUDA_ARCHITECTURES=86",
                "",
                (remedies.use_toolkit,),
            ),
            _OLDER_GCC,
        ),
        Role.EFFECT,
        when="-policy_warning",
    ),
    "glibc": Signature(
        "nvcc",
        (
            r"exception specification is incompatible with that of previous function ['\"]?(?P<function>sinpi|cospi|rsqrt)",
        ),
        "glibc-clash",
        "compile",
        "the math headers of the toolkit[[ ({cuda})]] conflict with glibc's declaration of {function}",
        (
            Cause(
                "glibc is 2.41 or later",
                "use a newer toolkit, or add noexcept(true) to those declarations in crt/math_functions.h; install-toolkit patches its own copy",
                "",
                (remedies.same_toolkit_again,),
            ),
        ),
    ),
    "parts": Signature(
        "ptxas, nvlink, CCCL and FindCUDA",
        (
            r"namespace \"thrust::(?P<cub>cub)\" has no member",
            r"unsupported \.version (?P<new>\d{1,2}\.\d); current version is '(?P<old>\d{1,2}\.\d)",
            r"compiler and cuda toolkit headers are incompatible",
            r"newer than toolkit",
            r"cuda version is \d[\d.]{2,8}.{0,40}? but the cuda headers say the version is",
            r"two conflicting cuda installs",
            r"version of (?P<cub>cub) in your include path is not compatible",
            r"macro \"__cudalaunch\" (?:passed|requires)",
        ),
        "parts-mismatch",
        "compile",
        "the toolkit's components are not from one release[[: PTX {new} was passed to an assembler that supports {old}]]",
        (
            Cause(
                "a separate copy of CUB hides the one in the toolkit",
                "remove it from the include path and from CUB_HOME",
                "cub",
                (SetVariable("CUB_HOME", None),),
            ),
            Cause(
                "two toolkits[[ ({toolkits})]] are mixed, often one in /usr/bin or conda with one in /usr/local/cuda",
                "put one toolkit's bin directory first on PATH, point CUDA_HOME and CUDACXX to it, and use a clean build directory",
            ),
            Cause(
                "one of NVIDIA's wheels or conda packages was upgraded without the others",
                "install them all at one version",
                "",
                (remedies.new_toolkit,),
            ),
        ),
    ),
    "exact-version": Signature(
        "FindCUDA",
        (
            r"find cuda\w{0,7}: found unsuitable version \"(?P<cuda>\d{1,2}\.\d)[\d.]{0,5}\", but required is exact version \"(?P<exact>\d{1,2}\.\d)",
        ),
        "compile-failed",
        "compile",
        "the project requires exactly CUDA {exact}, but found {cuda}",
        (
            Cause(
                "that release is not installed, or the build directory remembers another one",
                "install it, and name it in CUDA_TOOLKIT_ROOT_DIR in a clean build directory; or use a release of the project or SDK for your toolkit",
            ),
        ),
    ),
    "toolkit-too-old": Signature(
        "nvcc, CMake and projects' own checks",
        (
            r"value 'c\+\+(?:14|17|20)' is not defined for option 'std'",
            r"requires the language dialect \"cuda(?:14|17|20)\"",
            r"unknown option '-{0,2}(?:generate-dependencies-with-compile|forward-unknown\S{0,24}|compress-mode\S{0,8}|threads)'",
            r"only supported on cuda (?P<wanted>\d\d\.\d) and above",
            r"cuda (?P<wanted>\d\d\.\d) or (?:higher|later|above|newer) is required",
            r"could not find cuda\w{0,7}: found unsuitable version \"(?P<cuda>\d{1,2}\.\d)",
            r"identifier \"(?:cublas_(?:compute|tf32)\w{1,30}|cublascomputetype_t|__nv_(?:bfloat16|fp8\w{0,8})|cuda(?:graph|mallocasync|mempool)\w{0,30}|cutensormap\w{0,20})\" is undefined",
            r"cuda (?:toolkit |compiler )?(?:version )?must be (?:at least|>=) ?(?P<wanted>\d{1,2}\.\d)",
            r"(?:error:|\(message\):) [^:]{0,80}?requires (?:at least cuda|cuda (?:toolkit )?(?:version )?(?:>= ?|at least )) ?(?P<wanted>\d{1,2}(?:\.\d)?)",
            r"(?:error:|\(message\):) [^:]{0,80}?requires cuda (?P<wanted>\d{1,2}(?:\.\d)?) or (?:higher|later|above|newer)",
            r"nvcc fatal ?: unknown option '-{0,2}(?:std=c\+\+\d\d|extended-lambda|static-global-template-stub\S{0,8}|diag-suppress\S{0,8})'",
            r"cuda_(?:bf16|fp8|fp4)\.h'?: no such file",
            r"unsupported cuda (?:toolkit )?version:? \W?(?:(?P<cuda>(?:[789]|1[01])\.\d)|1[01]0\d0\b)",
        ),
        "compile-failed",
        "compile",
        "the nvcc that ran[[ ({cuda})]] is too old for this project[[, which requires CUDA {wanted}]]",
        (
            _NEWER_NVCC,
            Cause(
                "the project is too new for a toolkit that you cannot upgrade",
                "use an older or prebuilt release of the project",
            ),
        ),
    ),
    "removed-field": Signature(
        "nvcc",
        (
            r"cudadeviceprop\W{1,3}(?:\{aka [^}]{1,40}\} )?has no member (?:named )?\W?(?P<name>(?:memory)?clockrate|computemode|deviceoverlap|kernelexectimeoutenabled)",
            r"(?P<name>texture) is not a template",
            r"identifier \"(?P<name>cuda(?:un)?bindtexture\w{0,10}|cudathreadsynchronize)\" is undefined",
            r"namespace \"cub\" has no member \"(?P<name>max|min|sum|equality|\w{4,12}inputiterator|laneid)\"",
            r"unsupported cuda (?:toolkit )?version:? \W?(?P<cuda>1[2-9]\.\d)",
        ),
        "compile-failed",
        "compile",
        "this toolkit[[ ({cuda})]] is too new for the code[[, which uses {name}]]",
        (
            Cause(
                "the error is in a header of an older toolkit, which a newer nvcc is reading",
                "use the headers and the nvcc of one release: remove the other toolkit from the environment and from the include path",
                "in_toolkit",
            ),
            Cause(
                "the error is in torch's headers, which are for an older CUDA version",
                "build with the toolkit that matches torch",
                "in_torch",
                (remedies.new_toolkit,),
            ),
            Cause(
                "the project was written for an older CUDA version",
                "use a newer release of the project, or build it with an older toolkit",
                "-in_toolkit -in_torch",
            ),
        ),
    ),
    "other-api": Signature(
        "the compilers and cgo",
        (
            r"['\"](?P<name>cudnn\w{3,60}|cusparse[a-z]\w{3,60}|cu(?:fft|blas|solver)[_]\w{3,60})['\"] (?:was not declared|undeclared|is undefined|has not been declared|does not name)",
            r"too (?:few|many) arguments to function '\w{1,30} (?P<name>(?:cudnn|cublas|cusparse|cuctx|cudagraph)\w{3,60})",
            r"(?P<name>nvinfer1|thrust|cub)(?:::\w{1,40}){0,2}['\"] has no member",
            r"is not a member of '(?P<name>nvinfer1|thrust|cub)\b",
            r"identifier \"(?P<name>__(?:half|float2half|float2bfloat|nv_)\w{1,30}|cu_[a-z]\w{4,60}|cuda(?:error|dev|stream|func|launch)\w{4,50})\" is undefined",
            r"class \"(?P<name>__half)\" has no member",
            r"error: (?P<name>math_functions\.hpp): no such file",
            r"could not determine kind of name for c\.(?P<name>cu(?!rl|ps|r[a-z])\w{3,60})",
        ),
        "compile-failed",
        "compile",
        "the installed headers do not declare what the code uses ({name})",
        (
            Cause(
                "the installed version of that library (the toolkit, cuDNN or TensorRT) is newer or older than the one the project was written for",
                "install the version that the project documents, or use the release of the project for your version",
            ),
            Cause(
                "the code does not include the header that declares it, as newer versions of Thrust require; or another copy of the headers is found first",
                "include that header, and keep one version on the include path",
            ),
        ),
        Role.EFFECT,
    ),
    "host-flag": Signature(
        "nvcc",
        (
            r"nvcc fatal ?: unknown option '-?(?P<flag>(?:[fmw]|pthread|pipe|rdynamic|isystem)[\w=,+-]{0,40})'",
        ),
        "compile-failed",
        "compile",
        "nvcc was given -{flag}, which is an option of the host compiler",
        (
            Cause(
                "the build passes its C++ or linker flags to nvcc",
                "keep the flag out of the CUDA flags, or put -Xcompiler before it",
            ),
            Cause(
                "nvcc is older than 10.2 or CMake is older than 3.17, so unknown options are not forwarded",
                "upgrade them",
                "cuda<10.2|cmake",
            ),
        ),
    ),
    "kokkos-compiler": Signature(
        "Kokkos",
        (r"compiler must be nvcc_wrapper|cuda is enabled but the compiler is neither nvcc",),
        "host-compiler",
        "compile",
        "Kokkos needs a C++ compiler that can compile CUDA",
        (
            Cause(
                "the C++ compiler is the host's",
                "set CXX or CMAKE_CXX_COMPILER to Kokkos's bin/nvcc_wrapper, in a clean build directory",
            ),
        ),
    ),
    "broken-nvcc": Signature(
        "CMake",
        (
            r"compiling the cuda compiler identification source",
            r"failed to detect a default cuda arch",
            r"cuda compiler .{0,60}?\"[^\"]{1,200}\".{0,60}? is not able to compile",
            r"cuda compiler identification is unknown",
            r"compiler \S{0,200}nvcc cannot compile programs",
            r"failed to extract nvcc implicit link line",
            r"check for working cuda compiler: .{1,200}? -{1,2} broken",
        ),
        "compile-failed",
        "compile",
        "the build system could not compile its test program with nvcc",
        (
            _OLDER_GCC.only("gcc_refused"),
            Cause(
                "nvcc is not on PATH, or does not belong to the toolkit",
                "name the toolkit's nvcc, and use a clean build directory",
                "-windows",
                (remedies.use_toolkit,),
            ),
            _OLDER_GCC.only("-gcc_refused"),
            _TOOLKIT_WITH_GCC,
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
        (
            r"looking for a cuda compiler - notfound",
            r"disabling cuda support",
            r"-- cuda toolkit not found",
            r"cublas not found",
        ),
        "cuda-absent",
        "compile",
        "the project disabled CUDA and is building for the CPU",
        (
            Cause(
                "the project did not find a library such as cuDNN, or its trial compile failed",
                "install what the project's output reports as missing, and use a clean build directory",
                "toolkit_found",
            ),
            *_NO_NVCC[2:7],
            Cause(
                "the project did not find a library such as cuDNN",
                "install it, and use a clean build directory",
                "-toolkit_found",
            ),
        ),
        Role.FALLBACK,
    ),
    "old-compiler": Signature(
        "torch, nvcc and CCCL",
        (
            r"\.cu:\d{1,5}: .{0,400}?fatal error: (?:filesystem|optional|variant|string_view|span): no such file",
            r"(?:c\+\+\d\d or later compatible compiler is required|you need c\+\+\d\d) to (?:use|compile) (?:aten|pytorch)",
            r"build pytorch with a too old version of gcc",
            r"flag is not supported with the configured host compiler.{0,1000}?error",
            r"is less than the minimum required version by cuda",
            r"(?:libcu\+\+|cub|thrust) requires at least c\+\+ ?\d\d\. define",
        ),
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
        (
            r"(?P<header>helper_(?:cuda|functions|math|string|timer|gl|image)\w{0,8}\.h|cutil(?:_inline|_math)?\.h)['\"]?(?:: no such file| file not found)",
        ),
        "toolkit-incomplete",
        "compile",
        "{header}, which is part of the CUDA samples, was not found",
        (
            Cause(
                "the toolkit has not included the samples since 11.6",
                "get github.com/NVIDIA/cuda-samples, and add its Common directory with -I; replace the obsolete cutil with helper_cuda.h",
            ),
        ),
    ),
    "sdk-header": Signature(
        "the compiler and FFmpeg",
        (
            r"(?P<name>(?:nvcuvid|dynlink_nvcuvid|cuviddec|nvencodeapi|nvinfer\w{0,20}|nvonnxparser|optix)\.h)['\"]?(?:: no such file| file not found)",
            r"'(?P<name>cuvid\w{3,30}|cuvideo\w{3,20})' (?:was not declared|does not name a type)",
            r"error: (?:cuda|cuvid|nvenc|nvdec|cuda_nvcc) requested,? but not(?: all dependencies are satisfied: (?P<name>\w{1,20}))?",
        ),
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
    "killed": Signature(
        "gcc and nvcc",
        (
            r"killed # --error 0x89",
            r"killed signal terminated program cc1|internal compiler error: killed \(program cc1",
            r"(?:cicc|ptxas|cudafe\+\+)\W{0,3} died due to signal 9",
            r"\bnvcc .{0,900}? killed (?:ninja|g?make|\[\d)",
        ),
        "compile-killed",
        "compile",
        "a compiler was killed",
        (
            Cause(
                "the parallel compiles ran out of memory",
                "run fewer at once, with a lower -j or these variables; or add memory or swap",
                "",
                (SetVariable("MAX_JOBS", "2"), SetVariable("CMAKE_BUILD_PARALLEL_LEVEL", "2")),
            ),
        ),
        when="cuda_build",
    ),
    "device-code-not-relocatable": Signature(
        "ptxas, nvcc and nvlink",
        (
            r"unresolved extern function '",
            r"requires separate compilation mode",
            r"nvlink (?:error|fatal) ?: undefined reference to",
        ),
        "symbol-missing",
        "compile",
        "device code uses a symbol that is not in its own source file",
        (
            Cause(
                "the code is not compiled as relocatable",
                "compile all of it with -rdc=true; in CMake, turn CUDA_SEPARABLE_COMPILATION on",
            ),
            Cause(
                "the symbol has no device definition, or its object or library is not part of the device link",
                "define it with __device__, and link its object, or cudadevrt for a kernel launch",
            ),
        ),
    ),
    "foreign-nvcc": Signature(
        "the shell",
        (r"nvcc(?:\.exe)?: (?:line 1: mz|cannot execute binary|exec format error)",),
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
