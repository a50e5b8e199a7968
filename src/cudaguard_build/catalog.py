"""What is known of CUDA's libraries from their names alone.

Names follow the library list of NVIDIA's cuda-pathfinder. The SONAMEs for CUDA 12 and 13 come from
NVIDIA's wheels and that list; those for CUDA 11 from the list alone.
"""

import os
import re
from functools import cache

NEWEST_KNOWN_MAJOR = 13
MANGLED_IN_TORCH = r"Z(T[VIS])?NK?(3c10|4c10d|2at|5torch|6caffe2)"  # a C++ symbol, after its underscore
# What Python code says where it opens a library by itself, or has torch open them.
OPENS_A_LIBRARY = rb"CDLL\(|LoadLibrary\(|load_library\(|load_nvidia_dynamic_lib"
IMPORTS_TORCH = rb"(?m:^\s*(import|from) torch\b)"

_DRIVER = re.compile(r"cuda|nvcuvid|nvidia-[\w-]+")
_TOOLKIT = re.compile(
    r"cudart|cublas(Lt|mp)?|cufft(w|Mp)?|curand|cusolver(Mg|Mp)?|cusparse(Lt)?|cufile(_rdma)?|cupti|cudla"
    r"|cudnn\w*|cudss|cutensor\w*|custatevec|nccl|npp(c|s|i\w*)|nvblas|nvcomp|nvfatbin|nvinfer\w*"
    r"|nvJitLink|nvjpeg(2k)?|nvperf_(host|target)|nvrtc(-builtins)?|nvshmem_host|nvToolsExt|nvvm"
)
_ADD_ON = re.compile(r"cudnn|cudss|cusparseLt|custatevec|cutensor|nccl|nvcomp|nvinfer|nvshmem")
_FILE_NAME = re.compile(r"lib(?P<stem>.+?)(_static)?\.(a|so(\.(?P<suffix>\d+)[\d.]*)?)")
_SYMBOL = re.compile(r"_*(cu[A-Z]|cu(da|blas|dnn|fft|rand|solver|sparse)[A-Z]|nccl[A-Z]|nv(rtc|JitLink|ml))")

_SAME_AS_TOOLKIT = {11: {11}, 12: {12}, 13: {13}}
_MAJORS_BY_SUFFIX = {
    **dict.fromkeys(["cublas", "cublasLt", "nvrtc", "nvJitLink"], _SAME_AS_TOOLKIT),
    "cusparse": {11: {11}, 12: {12, 13}},
    "cusolver": {10: {11}, 11: {11, 12}, 12: {13}},
    "cufft": {10: {11}, 11: {12}, 12: {13}},
}
# https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html
LOWEST_DRIVER = {11: "450.80.02", 12: "525.60.13", 13: "580.65.06"}
# The driver branch that came with each toolkit, from NVIDIA's release notes. PTX needs that one.
DRIVER_BRANCH: dict[tuple[int, ...], int] = {
    **{(11, minor): branch for minor, branch in enumerate([450, 455, 460, 465, 470, 495, 510, 515, 520])},
    **{(12, minor): branch for minor, branch in enumerate([525, 530, 535, 545, 550, 555, 560])},
    (12, 8): 570,
    (12, 9): 575,
    **{(13, minor): branch for minor, branch in enumerate([580, 590, 595, 610, 615])},
}
# From the conflicts in Spack's CUDA package. They only explain what nvcc itself has refused.
_ADDED_IN = {80: "11.0", 86: "11.1", 87: "11.4", 89: "11.8", 90: "11.8", 110: "13.0"}
_ADDED_IN |= {100: "12.8", 101: "12.8", 120: "12.8", 103: "12.9", 121: "12.9"}
# The folder under nvidia/ in the wheels of CUDA 11 and 12, which also names the wheel.
WHEEL_FOLDERS = {
    **{name: name for name in ("cublas", "cufft", "cufile", "curand", "cusolver", "cusparse")},
    "cublasLt": "cublas",
    "cudart": "cuda_runtime",
    "cupti": "cuda_cupti",
    "nvJitLink": "nvjitlink",
    "nvrtc": "cuda_nvrtc",
}
# These keep their folder, and a suffix on the wheel's name, under CUDA 13 too.
OWN_WHEEL_FOLDERS = {"cudnn": "cudnn", "nccl": "nccl", "cusparseLt": "cusparselt", "nvshmem_host": "nvshmem"}
HEADERS = {
    "cudart": "cuda_runtime_api.h",
    "cublas": "cublas_v2.h",
    "cusolver": "cusolverDn.h",
    **{name: f"{name}.h" for name in ("cufft", "curand", "cusparse", "nvrtc")},
}
_SAMPLE_SYMBOLS = {"cudart": "cudaMemset", "cublas": "cublasGemmEx", "cuda": "cuMemCreate"}


@cache
def stem(path: str) -> str:
    """`cudart` for libcudart.so.13, libcudart.so and libcudart_static.a."""
    name = os.path.basename(path)
    match = _FILE_NAME.fullmatch(name)
    return match["stem"] if match else name


def is_driver_library(path: str) -> bool:
    return bool(_DRIVER.fullmatch(stem(path)))


@cache
def is_cuda_library(path: str) -> bool:
    return is_driver_library(path) or bool(_TOOLKIT.fullmatch(stem(path)))


def comes_with_toolkit(path: str) -> bool:
    """Return whether a library is part of the toolkit or the driver, unlike cuDNN or NCCL."""
    return is_cuda_library(path) and not _ADD_ON.match(stem(path))


def is_cuda_symbol(name: str) -> bool:
    return bool(_SYMBOL.match(name))


def majors(soname: str) -> frozenset[int]:
    """The CUDA majors that ship this SONAME; empty where it does not tell."""
    match = _FILE_NAME.fullmatch(soname)
    if not match or not match["suffix"]:
        return frozenset()
    suffix = int(match["suffix"])
    if match["stem"] == "cudart":
        return frozenset({suffix})
    return frozenset(_MAJORS_BY_SUFFIX.get(match["stem"], {}).get(suffix, ()))


def sample_symbol(soname: str) -> str:
    """A function of this library, to show what an error about it looks like."""
    return _SAMPLE_SYMBOLS.get(stem(soname), "...")


def defines(soname: str, symbol: str) -> bool:
    """Whether a symbol's prefix is that of this CUDA library."""
    prefix = {"cuda": "cu", "cudart": "cuda", "nvidia-ml": "nvml"}.get(stem(soname), stem(soname))
    return is_cuda_library(soname) and bool(re.match(rf"_*{re.escape(prefix)}[A-Z]", symbol))


def wheel_of(soname: str, major: int) -> tuple[str, str] | None:
    """The name of NVIDIA's wheel with this library, and its folder below site-packages."""
    folder = OWN_WHEEL_FOLDERS.get(stem(soname)) or WHEEL_FOLDERS.get(stem(soname))
    if not folder:
        return None
    name = f"nvidia-{folder.replace('_', '-')}"
    if major >= 13 and stem(soname) in WHEEL_FOLDERS:
        return name, f"nvidia/cu{major}/lib"
    return f"{name}-cu{major}", f"nvidia/{folder}/lib"


def soname(library: str, major: int) -> str | None:
    """Of a library such as `cusparse` in one CUDA major, where that is known."""
    if library == "cudart":
        return f"libcudart.so.{major}" + (".0" if major == 11 else "")
    suffixes = [suffix for suffix, majors in _MAJORS_BY_SUFFIX.get(library, {}).items() if major in majors]
    return f"lib{library}.so.{max(suffixes)}" if suffixes else None


def added_in(architecture: int, suffix: str) -> str | None:
    if suffix == "f" and architecture != 110:
        return "12.9"
    return "12.0" if (architecture, suffix) == (90, "a") else _ADDED_IN.get(architecture)


def dropped_in(architecture: int) -> str | None:
    if architecture in (35, 37):
        return "12.0"
    return "13.0" if 50 <= architecture < 75 or architecture == 101 else None
