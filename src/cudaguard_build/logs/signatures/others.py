"""CuPy, Numba, CTranslate2, PaddlePaddle and TensorRT."""

from ...edits import ChangePackage, SetVariable
from ..signature import Cause, Role, Signature
from .common import CPU_TORCH, NO_DRIVER, OF_CUPY, OLD_DRIVER

SIGNATURES = {
    "cupy-headers": Signature(
        "CuPy",
        (r"failed to find cuda headers", r"failed to auto-detect cuda root directory"),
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
        (
            r"cuda sdk toolkit (?:installation not detected|not installed)",
            r"cudageterrorstring symbol not found",
            r"failed to import cupy",
            r"cupy (?:failed to load|is not correctly installed)",
            r"failure finding \"?(?:lib)?(?:nvrtc|cu)",
            r"failed to open (?:lib)?nvrtc-builtins",
            r"nvrtc_error(?:_builtin_operation_failure| unknown \(7\))",
            r"failed to initialize nvidia rtc library",
            r"unable to dynamically load the \"(?:cu|nv)\w{1,12}\" shared library",
            r"(?:couldn't|could not|cannot|failed to|unable to) (?:load|dlopen|open) (?:shared library |library |file )?'?lib(?:cudart|cublas|cudnn|nvrtc|cufft|curand|cusparse|cusolver|nccl)\w{0,20}\.so",
            r"failed to load cuda (?:plugin|backend|librar)",
            r"llamasharp\.backend\.cuda.{0,900}?(?:native library cannot be correctly loaded|failed to load the native library)",
            r"(?:dllnotfoundexception|unsatisfiedlinkerror):.{0,80}?(?:\b|lib|jni|j)(?:cudart|cublas|cudnn|nvrtc|cuda)\w{0,20}\b",
        ),
        "library-unreachable",
        "load",
        "a CUDA library that is loaded on demand was not found",
        (
            OF_CUPY,
            Cause(
                "the libraries of the program's CUDA version, such as cudart and cuBLAS, are missing or not on the loader's search path",
                "install that version of the toolkit, and put its library directory on {library_path}",
            ),
            NO_DRIVER[3],
            OLD_DRIVER,
        ),
        Role.EFFECT,
    ),
    "numba-nvvm": Signature(
        "Numba",
        (
            r"libnvvm cannot be found",
            r"missing libdevice file",
            r"no supported gpu compute capabilities found",
            r"open_cudalib\('nvvm'\).{0,600}?(?:could not find module|cannot open shared)",
        ),
        "jit-toolkit",
        "compile",
        "Numba did not find NVVM, which comes with nvcc",
        (
            Cause(
                "no toolkit is installed, or CUDA_HOME does not point to it",
                "set CUDA_HOME to a toolkit, or install Numba's CUDA package with NVIDIA's wheels",
                "",
                (ChangePackage("numba-cuda", "*", extras=("cu12",)),),
            ),
        ),
        hides=("load", "dll"),
    ),
    "numba-driver": Signature(
        "Numba",
        (r"cuda driver library cannot be found",),
        "driver-absent",
        "run",
        "Numba did not find the driver",
        (
            Cause(
                "Numba does not search the driver's directory under WSL",
                "name the library",
                "-windows wsl",
                (SetVariable("NUMBA_CUDA_DRIVER", "/usr/lib/wsl/lib/libcuda.so.1"),),
            ),
            *NO_DRIVER,
            Cause(
                "the driver is in a directory that Numba does not search",
                "set NUMBA_CUDA_DRIVER to its library",
                "-wsl",
            ),
        ),
    ),
    "paddle-library": Signature(
        "PaddlePaddle",
        (
            r"third-party dynamic library \((?P<name>(?:lib)?(?:cu|nv|nccl)[\w.]{1,30})\) that paddle depends on",
            r"cannot load (?P<name>cudnn) shared library",
        ),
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
        (
            r"ctranslate2 package was not compiled with cuda",
            r"cannot use gpu because you have installed cpu version",
            r"library is compiled without cuda support",
            r"was not built with cuda backend",
            r"cuda tree learner was not enabled",
            r"xgboost version not compiled with gpu",
            r"has no attribute 'standardgpuresources'",
            r"requires cuda, which is not available on your system",
            r"compile with use_cuda=1 to enable gpu",
            r"cannot use gpu in cpu-only caffe",
            r"device api (?:gpu|cuda) is not enabled",
            r"paddle is not compiled with cuda",
            r"gpu tree learner was not enabled",
            r"not been built with cuda support",
            r"could not find (?:registered )?compiler for platform cuda",
            r"module 'cv2\.cuda' has no attribute",
        ),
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
        (r"target gpu sm (?P<arch>\d{2,3}) is not supported by this tensorrt", r"unsupported sm: 0x"),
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
    "tensorrt-engine": Signature(
        "TensorRT",
        (
            r"engine plan file is (?:not compatible with this version|generated on an incompatible device)",
            r"version tag does not match.{0,60}serialized engine",
        ),
        "package-mismatch",
        "load",
        "TensorRT cannot load this engine file",
        (
            Cause(
                "the engine was built with another TensorRT version, or for another GPU",
                "build it again on this machine, with this TensorRT",
            ),
        ),
    ),
    "rapids-library": Signature(
        "the loader",
        (),
        "library-unreachable",
        "load",
        "the loader did not find the RAPIDS library {library}",
        (
            Cause(
                "the library's package is missing, from a different release than the other RAPIDS packages, or not on the loader's search path",
                "in a new environment, install all RAPIDS packages from the same release, with conda or as -cu12 or -cu13 wheels; or put the library's directory on LD_LIBRARY_PATH",
            ),
        ),
    ),
    "openmm": Signature(
        "OpenMM",
        (
            r"no registered platform called \"cuda",
            r"error computing forces with cuda platform",
            r"error launching cuda compiler",
        ),
        "jit-toolkit",
        "load",
        "OpenMM could not load or use its CUDA platform",
        (
            Cause(
                "the CUDA plugin is not installed, or cannot find the driver or the CUDA version that it was built for",
                "install OpenMM's CUDA build for the CUDA version that nvidia-smi shows; Platform.getPluginLoadFailures() reports what is missing",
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
        (r"distributed package doesn't have nccl built in",),
        "cuda-absent",
        "run",
        "this torch was built without NCCL",
        (
            Cause(
                "torch for Windows, macOS and Jetson does not include NCCL",
                "pass backend='gloo' to init_process_group, or use Linux or WSL",
                "-linux|arm",
            ),
            CPU_TORCH[1].only("-windows"),
        ),
    ),
    "no-cuda-wheel": Signature(
        "pip",
        (r"no matching distribution found for (?P<name>(?!torch)[\w-]{1,30}-cu(?:da)?\d{2,3}x?)\b",),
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
