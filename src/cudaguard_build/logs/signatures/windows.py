"""MSVC, MSBuild and the loader of Windows."""

from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, OF_PACKAGES

_DLL = r"(?P<dll>(?:\w{0,30}cu(?:da|blas|dnn|fft|rand|solver|sparse)|nvrtc|nvinfer|nvjitlink|caffe2_nvrtc|onnxruntime_providers_tensorrt|ggml|llama|whisper|zlibwapi|nvtoolsext)[\w-]{0,40}\.dll)"
_NOT_LOADED = (
    *OF_PACKAGES,
    Cause(
        "TensorFlow after 2.10 has no GPU support on native Windows",
        "use WSL, or tensorflow<2.11 with CUDA 11.2 and cuDNN 8.1 on PATH",
        "tensorflow",
    ),
    Cause(
        "the CUDA or cuDNN DLLs of the required major version (the number in the DLL's name) are missing or not on PATH",
        "install that version of the toolkit and cuDNN (cuDNN 8 also needs zlibwapi.dll), and put their bin directories on PATH; for CUDA 13, use bin\\x64",
    ),
    Cause(
        "Python 3.8 and later does not search PATH for these DLLs",
        "call os.add_dll_directory on their bin directory first, or copy the DLLs next to the one that fails to load",
        "python",
    ),
    Cause("the Visual C++ runtime is missing", "install Microsoft's current redistributable"),
)

SIGNATURES = {
    "no-toolset": Signature(
        "CMake and MSBuild",
        {
            r"no cuda toolset found": "No CUDA toolset found.",
            r"no cuda toolkit integration found": "No CUDA Toolkit integration found in Visual Studio.",
            r"cuda [\d.]{2,5}\.props\" was not found": 'The imported project "BuildCustomizations\\CUDA 11.8.props" was not found.',
            r"cuda toolkit (?:v[\d.]{2,5} )?directory '' does not exist": "The CUDA Toolkit v12.1 directory '' does not exist.",
        },
        "toolkit-incomplete",
        "compile",
        "Visual Studio has no working CUDA toolset",
        (
            Cause(
                "CUDA's Visual Studio integration is not installed, as happens with the Build Tools or when Visual Studio is installed after CUDA",
                "copy the toolkit's extras\\visual_studio_integration\\MSBuildExtensions into MSBuild's BuildCustomizations directory, or reinstall the toolkit",
            ),
            Cause(
                "CUDA_PATH is not set in this prompt, or points to a different toolkit",
                "open a new prompt, or pass -T cuda=<toolkit directory>",
            ),
            Cause(
                "the generator requires the Visual Studio integration, which you may not need",
                "configure with -G Ninja from an x64 developer prompt",
            ),
        ),
    ),
    "visual-studio": Signature(
        "nvcc and MSVC's library",
        {
            r"unsupported microsoft visual studio version(?:! only the versions between (?P<first>\d{4}) and (?P<last>\d{4}))?": "unsupported Microsoft Visual Studio version! Only the versions between 2017 and 2022 (inclusive) are supported!",
            r"unexpected compiler version, expected cuda (?P<wanted>\d\d\.\d)": "error STL1002: Unexpected compiler version, expected CUDA 12.4 or newer.",
            r"cudafe\+\+' died with status 0xc0000": "'cudafe++' died with status 0xC0000005 (ACCESS_VIOLATION)",
        },
        "host-compiler",
        "compile",
        "this toolkit[[ ({cuda})]] does not work with this Visual Studio[[: it supports {first} to {last}]][[, which requires CUDA {wanted}]]",
        (
            Cause(
                "MSVC[[ {msvc}]] is newer than the toolkit",
                "install a newer toolkit: Visual Studio 2026 needs CUDA 13.2, and Visual Studio 2022 from 17.10 (MSVC 14.40) needs CUDA 12.4",
            ),
            Cause(
                "MSVC is too new for a toolkit that you cannot upgrade",
                "add an older MSVC toolset (14.29 or 14.38) in the Visual Studio Installer, and run vcvars64.bat -vcvars_ver=14.29 before building; or try nvcc's -allow-unsupported-compiler option",
            ),
            Cause("the developer prompt targets x86", "use the x64 Native Tools prompt"),
        ),
    ),
    "no-cl": Signature(
        "nvcc, torch and setuptools",
        {
            r"cannot find compiler 'cl\.exe' in path": "nvcc fatal : Cannot find compiler 'cl.exe' in PATH",
            r"\['where', 'cl'\]' returned non-zero": "Command '['where', 'cl']' returned non-zero exit status 1.",
            r"could not locate a supported microsoft visual c": "Could not locate a supported Microsoft Visual C++ installation",
            r"could not set up the environment for microsoft visual studio": "nvcc fatal : Could not set up the environment for Microsoft Visual Studio",
            r"host compiler targets unsupported os": "nvcc fatal : Host compiler targets unsupported OS.",
            r"command ' ?(?:cl|cl\.exe)' failed: (?:no such file|none)": "error: command 'cl.exe' failed: No such file or directory",
            r"error checking compiler version for cl: .{0,2}winerror 2\]": "Error checking compiler version for cl: [WinError 2]",
            r"visual studio configuration file '[^']{1,30}' could not be found": "nvcc fatal : Microsoft Visual Studio configuration file 'vcvars64.bat' could not be found",
        },
        "host-compiler",
        "compile",
        "nvcc found no usable cl.exe",
        (
            Cause(
                "the build was not run from a developer prompt",
                "build in the x64 Native Tools prompt, or put MSVC's bin\\Hostx64\\x64 on PATH",
            ),
            Cause(
                "MSVC is not installed, and MinGW is not supported",
                'install the Visual Studio Build Tools with "Desktop development with C++"',
            ),
            Cause(
                "vcvars64.bat fails, for example because PATH is very long or contains quotes",
                "run vcvars64.bat manually to see the error, and shorten PATH",
            ),
        ),
    ),
    "msvc-link": Signature(
        "link.exe",
        {
            r"lnk20(?:01|19).{0,60}?\b_{0,2}(?P<name>(?:cuda|cublas|cudnn|cufft|curand)[a-z]\w{3,40})(?= |$)": "error LNK2019: unresolved external symbol __cudaRegisterFatBinary referenced in",
            r"lnk1(?:181|104).{0,40}?['\"](?P<name>(?:cuda|cublas|cudnn|cufft|curand|nvrtc)\w{0,12}\.lib)": "LNK1181: cannot open input file 'cudart.lib'",
        },
        "symbol-missing",
        "link",
        "the linker could not find {name}",
        (
            Cause(
                "the target does not link cudart or the required library, or their directory is not on the search path",
                "link CUDA::cudart, or add cudart.lib and the required library's .lib file, with %CUDA_PATH%\\lib\\x64 in LIB",
            ),
            Cause(
                "the build is 32-bit, or the toolkit is from conda, which keeps its libraries in lib",
                "build for x64; with conda, add its lib directory to LIB",
            ),
        ),
    ),
    "no-nvcuda": Signature(
        "the loader of Windows",
        {
            r"nvcuda\.dll'?(?:;| was not| is missing| not found| \(or one)": "Could not load dynamic library 'nvcuda.dll'; dlerror: nvcuda.dll not found"
        },
        "driver-absent",
        "run",
        "Windows could not find nvcuda.dll, which comes with the driver",
        (*NO_DRIVER, Cause("the machine has no NVIDIA GPU", "use a CPU-only build")),
        Role.WARNING,
        hides=("dll", "dll-tried"),
    ),
    "dll-tried": Signature(
        "TensorFlow",
        {
            rf"could not load dynamic library '{_DLL}'": "Could not load dynamic library 'cudart64_110.dll'; dlerror"
        },
        "library-unreachable",
        "load",
        "Windows could not load {dll}, so the GPU is not used",
        _NOT_LOADED,
        Role.WARNING,
    ),
    "dll": Signature(
        "the loader of Windows, ctypes and onnxruntime",
        {
            rf"loading [^\"]{{0,20}}\"[^\"]{{0,300}}?\b{_DLL}(?!\" which depends on \"(?:cu|nv))": 'Error loading "C:\\torch\\lib\\cudnn_adv64_9.dll" or one of its dependencies.',
            rf"could not (?:find module|locate|find|load library) .{{0,300}}?\b{_DLL}": "Could not find module 'C:/venv/llama_cpp/lib/llama.dll'",
            rf"(?:failed|trying) to load .{{0,300}}?\b{_DLL}": 'LoadLibrary failed with error 126 "" when trying to load "onnxruntime_providers_cuda.dll"',
            rf"(?<!dlerror: )\b{_DLL}\"? (?:was not|is not|not|which is) (?:found|missing)": "cublas64_12.dll was not found",
            r"dll load failed while importing (?P<dll>\w{0,40}(?:cuda|cublas|nvrtc|cudnn)\w{0,20}|_driver)\b": "ImportError: DLL load failed while importing nvrtc",
        },
        "library-unreachable",
        "load",
        "Windows could not load {dll}, or a DLL that it needs",
        _NOT_LOADED,
    ),
    "no-build-tool": Signature(
        "setuptools on Windows",
        {
            r"running build_ext error: \[winerror 2\]": "running build_ext error: [WinError 2] The system cannot find the file specified"
        },
        "nvcc-absent",
        "compile",
        "an extension's build could not start a program, most likely nvcc",
        (
            Cause(
                "CUDA_HOME or CUDA_PATH points to a directory without bin\\nvcc.exe, or is a list of directories",
                "install the CUDA Toolkit version that matches torch, and set both variables to that single directory",
            ),
            Cause(
                "cl.exe or ninja is not on PATH",
                "run {pip} install ninja, then build in the x64 Native Tools prompt",
            ),
        ),
        Role.EFFECT,
    ),
}
