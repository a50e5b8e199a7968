"""MSVC, MSBuild and the loader of Windows."""

from ...edits import ChangePackage
from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, NO_GPU_NEEDED, NO_GPU_ON_WINDOWS, OF_CTRANSLATE2, OF_CUPY, OF_ONNXRUNTIME

_DLL = r"(?P<dll>(?:\w{0,30}cu(?:da|blas|dnn|fft|rand|solver|sparse)|nvrtc|nvvm|nvinfer|nvjitlink|caffe2_nvrtc|onnxruntime_providers_tensorrt|ggml|llama|whisper|zlibwapi|nvtoolsext)[\w-]{0,40}\.dll)"
_NOT_LOADED = (
    Cause(
        "the TensorRT version that the package needs is not installed, or its lib directory is not on PATH",
        "install it and add that directory, or use only the CUDA provider",
        "of_tensorrt",
    ),
    *(each._replace(steps=()) for each in (OF_ONNXRUNTIME, OF_CTRANSLATE2, OF_CUPY)),
    Cause(
        "the DLLs of the required version[[ (CUDA {major})]][[ (cuDNN {cudnn})]] of cudart, cuBLAS or cuDNN are missing or not on PATH",
        "install that version of the toolkit or of cuDNN, and put its bin directory on PATH (for CUDA 13, bin\\x64) or copy the DLLs next to the program; cuDNN 8 also needs zlibwapi.dll",
    ),
    NO_GPU_ON_WINDOWS.only("tensorflow"),
    Cause(
        "Python 3.8 and later does not search PATH for these DLLs",
        "call os.add_dll_directory on their bin directory first",
        "python",
    ),
    Cause("the Visual C++ runtime is missing or old", "install Microsoft's current redistributable"),
)

SIGNATURES = {
    "no-toolset": Signature(
        "CMake and MSBuild",
        (
            r"no cuda toolset found",
            r"no cuda toolkit integration found",
            r"cuda [\d.]{2,5}\.props\" was not found",
            r"cuda toolkit (?:v[\d.]{2,5} )?directory '' does not exist",
        ),
        "toolkit-incomplete",
        "compile",
        "Visual Studio has no working CUDA toolset",
        (
            Cause(
                "CUDA's Visual Studio integration is not installed, as happens with the Build Tools or when Visual Studio is installed after CUDA",
                "copy the toolkit's extras\\visual_studio_integration\\MSBuildExtensions into MSBuild's BuildCustomizations directory, or configure with -G Ninja from an x64 developer prompt",
            ),
            Cause(
                "the toolkit is older than this Visual Studio",
                "install CUDA 11.6 or later for Visual Studio 2022, and 13.2 for 2026",
                "cuda<13.2",
            ),
            Cause(
                "CUDA_PATH is not set in this prompt, or points to a different toolkit",
                "open a new prompt, or give CMake the toolkit's directory after -T cuda=",
            ),
        ),
    ),
    "visual-studio": Signature(
        "nvcc and MSVC's library",
        (
            r"unsupported microsoft visual studio version(?:! only the versions between (?P<first>\d{4}) and (?P<last>\d{4}))?",
            r"unexpected compiler version, expected cuda (?P<wanted>\d\d\.\d)",
            r"cudafe\+\+' died with status 0xc0000",
        ),
        "host-compiler",
        "compile",
        "this toolkit[[ ({cuda})]] does not work with this Visual Studio[[: it supports {first} to {last}]][[, which requires CUDA {wanted}]]",
        (
            Cause(
                "MSVC[[ {msvc}]] is newer than the toolkit",
                "install a newer toolkit: Visual Studio 2022 needs CUDA 11.6, from 17.10 (MSVC 14.40) it needs CUDA 12.4, and 2026 needs CUDA 13.2",
                "cuda<12.4",
            ),
            Cause(
                "this is Visual Studio 2026 (MSVC 14.50), which is newer than the toolkit",
                "install CUDA 13.2 or later",
                "cuda cuda>=12.4 cuda<13.2 msvc>=14.50",
            ),
            Cause(
                "the toolkit needs another MSVC toolset",
                "add a supported one in the Visual Studio Installer, and select it with the developer prompt's -vcvars_ver option",
            ),
            Cause("the developer prompt targets x86", "use the x64 Native Tools prompt"),
        ),
    ),
    "no-cl": Signature(
        "nvcc, torch and setuptools",
        (
            r"could not find msvc/gcc/clang installation",
            r"cannot find compiler 'cl\.exe' in path",
            r"\['where', 'cl'\]' returned non-zero",
            r"could not locate a supported microsoft visual c",
            r"could not set up the environment for microsoft visual studio",
            r"host compiler targets unsupported os",
            r"command ' ?(?:cl|cl\.exe)' failed: (?:no such file|none)",
            r"error checking compiler version for cl: .{0,2}winerror 2\]",
            r"visual studio configuration file '[^']{1,30}' could not be found",
        ),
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
        (),
        "symbol-missing",
        "link",
        "the linker could not find [[{symbol} from ]]{libraries}",
        (
            Cause(
                "the target does not link that library, or its directory is not searched",
                "link CUDA::{stem} in CMake; or add {library} to the linker's inputs, and the toolkit's lib\\x64 to LIB",
            ),
            Cause("the build is 32-bit", "build for x64"),
            Cause(
                "conda keeps its libraries in lib, but the build searches lib\\x64",
                "add the environment's lib directory to LIB",
                "conda",
            ),
        ),
    ),
    "no-nvcuda": Signature(
        "the loader of Windows",
        (r"nvcuda\.dll'?(?:;| was not| is missing| not found| \(or one)",),
        "driver-absent",
        "run",
        "Windows could not find nvcuda.dll, which comes with the driver",
        (
            *NO_DRIVER,
            Cause("the driver's installation is incomplete", "reinstall the driver", "has_gpu"),
        ),
        Role.WARNING,
        hides=("dll", "dll-tried"),
    ),
    "dll-tried": Signature(
        "TensorFlow",
        (
            r"couldn't open cuda library (?P<dll>\w{1,30}\.dll)",
            rf"could not load dynamic library '{_DLL}'",
        ),
        "library-unreachable",
        "load",
        "Windows could not load {dll}, so the GPU is not used",
        (NO_GPU_NEEDED, *_NOT_LOADED),
        Role.WARNING,
    ),
    "dll": Signature(
        "the loader of Windows, ctypes and onnxruntime",
        (
            rf"loading [^\"]{{0,20}}\"[^\"]{{0,300}}?\b{_DLL}(?!\" which depends on \"(?:cu|nv))",
            rf"could not (?:find module|locate|find|load library) .{{0,300}}?\b{_DLL}",
            rf"(?:failed|trying) to load .{{0,300}}?\b{_DLL}",
            rf"(?<!dlerror: )\b{_DLL}\"? (?:was not|is not|not|which is) (?:found|missing)",
            r"dll load failed while importing (?P<dll>\w{0,40}(?:cuda|cublas|nvrtc|cudnn)\w{0,20}|_driver)\b",
        ),
        "library-unreachable",
        "load",
        "Windows could not load {dll}, or a DLL that it needs",
        _NOT_LOADED,
        when="-page_file",
    ),
    "no-build-tool": Signature(
        "setuptools on Windows",
        (r"running build_ext error: \[winerror 2\]",),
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
                "install ninja, and build in the x64 Native Tools prompt",
                "",
                (ChangePackage("ninja", "*"),),
            ),
        ),
        Role.EFFECT,
        when="torch|cuda",
    ),
}
