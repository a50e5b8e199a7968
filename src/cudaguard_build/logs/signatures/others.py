"""CuPy, Numba, CTranslate2, PaddlePaddle and TensorRT."""

from ..signature import Cause, Role, Signature
from .common import CPU_TORCH, NO_DRIVER, OF_CUPY

SIGNATURES = {
    "cupy-headers": Signature(
        "CuPy",
        {
            r"failed to find cuda headers": "RuntimeError: Failed to find CUDA headers.",
            r"failed to auto-detect cuda root directory": "Failed to auto-detect CUDA root directory.",
        },
        "jit-toolkit",
        "compile",
        "CuPy could not find the CUDA headers that it needs to compile a kernel",
        (
            Cause(
                "only the CUDA libraries are installed, without the headers",
                "install CuPy with the [ctk] extra, or set CUDA_PATH to a toolkit directory",
            ),
        ),
    ),
    "opened-on-demand": Signature(
        "CuPy, cuda-pathfinder, NVRTC, hashcat, cudarc and others",
        {
            r"cuda sdk toolkit (?:installation not detected|not installed)": "CUDA SDK Toolkit installation NOT detected.",
            r"cudageterrorstring symbol not found": "cudaGetErrorString symbol not found.",
            r"failed to import cupy": "Failed to import CuPy.",
            r"cupy (?:failed to load|is not correctly installed)": "RuntimeError: CuPy failed to load libnvrtc.so.12",
            r"failure finding \"?(?:lib)?(?:nvrtc|cu)": 'Failure finding "libnvrtc.so"',
            r"failed to open (?:lib)?nvrtc-builtins": "nvrtc: error: failed to open libnvrtc-builtins.so.12.1.",
            r"nvrtc_error(?:_builtin_operation_failure| unknown \(7\))": "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE (7)",
            r"failed to initialize nvidia rtc library": "Failed to initialize NVIDIA RTC library.",
            r"unable to dynamically load the \"(?:cu|nv)\w{1,12}\" shared library": 'Unable to dynamically load the "cublas" shared library',
            r"(?:couldn't|could not|cannot|failed to|unable to) (?:load|dlopen|open) (?:shared library |library |file )?'?lib(?:cudart|cublas|cudnn|nvrtc|cufft|curand|cusparse|cusolver|nccl)\w{0,20}\.so": "Failed to dlopen libcudart.so.12",
        },
        "library-unreachable",
        "load",
        "a CUDA library that is loaded on demand was not found",
        (
            OF_CUPY,
            Cause(
                "the toolkit is missing, or not on the loader's search path",
                "install the CUDA Toolkit version that the program was built for, and put its lib64 directory or the wheels' lib directory under {site}/nvidia on LD_LIBRARY_PATH (on Windows, put its bin directory on PATH)",
            ),
        ),
        Role.EFFECT,
    ),
    "numba-nvvm": Signature(
        "Numba",
        {
            r"libnvvm cannot be found": "NvvmSupportError: libNVVM cannot be found.",
            r"missing libdevice file": "RuntimeError: Missing libdevice file.",
            r"no supported gpu compute capabilities found": "No supported GPU compute capabilities found.",
        },
        "jit-toolkit",
        "compile",
        "Numba did not find NVVM, which comes with nvcc",
        (
            Cause(
                "no toolkit is installed, or CUDA_HOME does not point to it",
                "run {pip} install 'numba-cuda[cu12]' or conda install cuda-nvcc cuda-nvrtc, or set CUDA_HOME",
            ),
        ),
        hides=("load",),
    ),
    "numba-driver": Signature(
        "Numba",
        {
            r"cuda driver library cannot be found": "CudaSupportError: Error at driver init: CUDA driver library cannot be found."
        },
        "driver-absent",
        "run",
        "Numba did not find the driver",
        (
            *NO_DRIVER,
            Cause(
                "the driver is in a directory that Numba does not search, as happens under WSL",
                "export NUMBA_CUDA_DRIVER=/usr/lib/wsl/lib/libcuda.so.1",
            ),
        ),
    ),
    "paddle-library": Signature(
        "PaddlePaddle",
        {
            r"third-party dynamic library \((?P<name>(?:lib)?(?:cu|nv|nccl)[\w.]{1,30})\) that paddle depends on": "The third-party dynamic library (libcudnn.so) that Paddle depends on is not configured correctly.",
            r"cannot load (?P<name>cudnn) shared library": "Cannot load cudnn shared library. Cannot invoke method cudnnGetVersion.",
        },
        "library-unreachable",
        "load",
        "PaddlePaddle did not find {name}",
        (
            Cause(
                "the library is not installed, or exists only under its versioned name",
                "install the library for the CUDA version of your paddlepaddle-gpu, put its directory on LD_LIBRARY_PATH or PATH, and create a symlink to it with the unversioned name",
            ),
            Cause(
                "the wheel is for a different CUDA version",
                "install the paddlepaddle-gpu that matches your CUDA version",
            ),
        ),
    ),
    "build-for-the-cpu": Signature(
        "CTranslate2, PaddlePaddle, OpenCV, LightGBM, XGBoost, faiss, COLMAP, MXNet, Caffe, DGL and candle",
        {
            r"ctranslate2 package was not compiled with cuda": "This CTranslate2 package was not compiled with CUDA support",
            r"cannot use gpu because you have installed cpu version": "Cannot use GPU because you have installed CPU version PaddlePaddle.",
            r"library is compiled without cuda support": "(-216:No CUDA support) The library is compiled without CUDA support",
            r"was not built with cuda backend": "DNN module was not built with CUDA backend; switching to CPU",
            r"cuda tree learner was not enabled": "CUDA Tree Learner was not enabled in this build.",
            r"xgboost version not compiled with gpu": "XGBoost version not compiled with GPU support.",
            r"has no attribute 'standardgpuresources'": "module 'faiss' has no attribute 'StandardGpuResources'",
            r"requires cuda, which is not available on your system": "Dense stereo reconstruction requires CUDA, which is not available on your system.",
            r"compile with use_cuda=1 to enable gpu": "Compile with USE_CUDA=1 to enable GPU usage",
            r"cannot use gpu in cpu-only caffe": "Cannot use GPU in CPU-only Caffe: check mode.",
            r"device api (?:gpu|cuda) is not enabled": "Device API cuda is not enabled. Please install the cuda version of dgl.",
            r"paddle is not compiled with cuda": "Paddle is not compiled with CUDA.",
            r"gpu tree learner was not enabled": "GPU Tree Learner was not enabled in this build.",
            r"not been built with cuda support": "the candle crate has not been built with cuda support",
        },
        "cuda-absent",
        "run",
        "the installed package was built without CUDA",
        (
            Cause(
                "a CPU-only build is installed, or hides the GPU build; many ARM wheels are CPU-only",
                "uninstall the CPU-only build, then install the GPU package or build from source with the CUDA option enabled",
            ),
        ),
        hides=("extension-for-cpu",),
    ),
    "tensorrt-gpu": Signature(
        "TensorRT",
        {
            r"target gpu sm (?P<arch>\d{2,3}) is not supported by this tensorrt": "Target GPU SM 61 is not supported by this TensorRT release.",
            r"unsupported sm: 0x": "Unsupported SM: 0x601",
        },
        "arch-uncovered",
        "run",
        "this TensorRT has no code for the GPU[[ (sm_{arch})]]",
        (
            Cause(
                "this TensorRT no longer supports the GPU, or is older than the GPU",
                "use TensorRT 8.6 for a GTX 10, and 10.8 or later for an RTX 50",
            ),
        ),
    ),
    "rapids-library": Signature(
        "the loader",
        {},
        "library-unreachable",
        "load",
        "the loader did not find the RAPIDS library {library}",
        (
            Cause(
                "the library's package is missing, from a different release than the other RAPIDS packages, or not on the loader's search path",
                "in a new environment, install all RAPIDS packages from the same release, with conda or as -cu12 or -cu13 wheels; or put the library's directory on LD_LIBRARY_PATH",
            ),
        ),
        examples=("ImportError: libcudf.so: cannot open shared object file",),
    ),
    "openmm": Signature(
        "OpenMM",
        {
            r"no registered platform called \"cuda": 'There is no registered Platform called "CUDA"',
            r"error computing forces with cuda platform": "CUDA - Error computing forces with CUDA platform",
            r"error launching cuda compiler": "Error launching CUDA compiler: 256",
        },
        "jit-toolkit",
        "load",
        "OpenMM could not load or use its CUDA platform",
        (
            Cause(
                "the CUDA plugin cannot find the driver or the CUDA version that it was built for",
                "conda install -c conda-forge openmm cuda-version=12 (or the CUDA version that nvidia-smi shows); Platform.getPluginLoadFailures() reports what is missing",
            ),
            Cause(
                "OpenMM cannot find its plugins", "set OPENMM_PLUGIN_DIR to OpenMM's lib/plugins directory"
            ),
            Cause(
                "an old OpenMM release compiles with nvcc, and cannot find nvcc or a host compiler",
                "upgrade OpenMM, or set OPENMM_CUDA_COMPILER to nvcc and put g++ or cl.exe on PATH",
            ),
        ),
        Role.EFFECT,
    ),
    "no-nccl": Signature(
        "torch",
        {
            r"distributed package doesn't have nccl built in": "RuntimeError: Distributed package doesn't have NCCL built in"
        },
        "cuda-absent",
        "run",
        "this torch was built without NCCL",
        (
            Cause(
                "torch for Windows, macOS and Jetson does not include NCCL",
                "pass backend='gloo' to init_process_group, or use Linux or WSL",
            ),
            CPU_TORCH,
        ),
    ),
    "no-cuda-wheel": Signature(
        "pip",
        {
            r"no matching distribution found for (?P<name>(?!torch)[\w-]{1,30}-cu(?:da)?\d{2,3}x?)\b": "ERROR: No matching distribution found for mxnet-cu111"
        },
        "package-mismatch",
        "load",
        "the installer could not find {name}",
        (
            Cause(
                "the package has no build for that CUDA version, or for this Python version and platform",
                "use the closest package that the project lists for that CUDA major version, with a Python version that it supports",
            ),
            Cause(
                "the package is on the project's own index",
                "add that index with --extra-index-url, for example https://pypi.nvidia.com",
            ),
        ),
    ),
}
