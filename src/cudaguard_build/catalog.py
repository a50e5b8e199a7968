"""What is known of CUDA's libraries and releases, with one row in LIBRARIES for each library.

Names follow the library list of NVIDIA's cuda-pathfinder. The SONAMEs for CUDA 12 and 13 come from
NVIDIA's wheels and that list; those for CUDA 11 from the list alone.
"""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple


class Library(NamedTuple):
    stem: str  # of its file name: `cudart` for libcudart.so.13
    comes_with: Literal["toolkit", "driver", "add-on"] = "toolkit"
    has_parts: bool = False  # any file whose stem starts with this one belongs to it
    majors: Mapping[int, tuple[int, ...]] = {}  # the CUDA majors that ship each number of its SONAME
    wheel: str = ""  # its folder under nvidia/ in NVIDIA's wheels, which also names the wheel
    header: str = ""
    prefix: str = ""  # of its functions, where that is enough to tell them from any other library's
    sample: str = "..."  # a function, to show what an error about it looks like
    component: str = ""  # its name in FindCUDAToolkit, where that is not the stem
    package: str = ""  # its package in apt and conda without `-dev`, where that is not lib<stem>
    is_static: bool = False  # there is only an archive


_AS_THE_TOOLKIT = {11: (11,), 12: (12,), 13: (13,)}
# After a change, run cmake/write_protocol.py: the CMake module has these names too.
# fmt: off
LIBRARIES = (
    Library("cuda", "driver", prefix="cu", sample="cuMemCreate", component="cuda_driver",
            package="cuda-driver"),
    Library("nvcuvid", "driver"),
    Library("nvidia-", "driver", has_parts=True),
    Library("nvidia-ml", "driver", prefix="nvml", component="nvml", package="cuda-nvml"),

    Library("cublas", majors=_AS_THE_TOOLKIT, wheel="cublas", header="cublas_v2.h", prefix="cublas",
            sample="cublasGemmEx"),
    Library("cublasLt", majors=_AS_THE_TOOLKIT, wheel="cublas", prefix="cublasLt", package="libcublas"),
    Library("cublasmp"),
    Library("cudart", majors=_AS_THE_TOOLKIT, wheel="cuda_runtime", header="cuda_runtime_api.h",
            prefix="cuda", sample="cudaMemset", package="cuda-cudart"),
    Library("cudla"),
    Library("cufft", majors={10: (11,), 11: (12,), 12: (13,)}, wheel="cufft", header="cufft.h",
            prefix="cufft"),
    Library("cufftMp"),
    Library("cufftw", package="libcufft"),
    Library("cufile", wheel="cufile"),
    Library("cufile_rdma", package="libcufile"),
    Library("culibos", package="cuda-culibos", is_static=True),
    Library("cupti", wheel="cuda_cupti", package="cuda-cupti"),
    Library("curand", wheel="curand", header="curand.h", prefix="curand"),
    Library("cusolver", majors={10: (11,), 11: (11, 12), 12: (13,)}, wheel="cusolver",
            header="cusolverDn.h", prefix="cusolver"),
    Library("cusolverMg", package="libcusolver"),
    Library("cusolverMp"),
    Library("cusparse", majors={11: (11,), 12: (12, 13)}, wheel="cusparse", header="cusparse.h",
            prefix="cusparse"),
    Library("nppc", package="libnpp"),
    Library("nppi", has_parts=True, package="libnpp"),
    Library("npps", package="libnpp"),
    Library("nvblas", package="libcublas"),
    Library("nvfatbin"),
    Library("nvJitLink", majors=_AS_THE_TOOLKIT, wheel="nvjitlink", prefix="nvJitLink"),
    Library("nvjpeg"),
    Library("nvjpeg2k"),
    Library("nvperf_host", package="cuda-cupti"),
    Library("nvperf_target", package="cuda-cupti"),
    Library("nvrtc", majors=_AS_THE_TOOLKIT, wheel="cuda_nvrtc", header="nvrtc.h", prefix="nvrtc",
            package="cuda-nvrtc"),
    Library("nvrtc-builtins", package="cuda-nvrtc"),
    Library("nvToolsExt"),
    Library("nvvm"),

    Library("cudnn", "add-on", has_parts=True, wheel="cudnn", prefix="cudnn"),
    Library("cudss", "add-on"),
    Library("cusparseLt", "add-on", wheel="cusparselt"),
    Library("custatevec", "add-on"),
    Library("cutensor", "add-on", has_parts=True),
    Library("nccl", "add-on", wheel="nccl", prefix="nccl"),
    Library("nvcomp", "add-on"),
    Library("nvinfer", "add-on", has_parts=True),
    Library("nvonnxparser", "add-on"),
    Library("nvshmem_host", "add-on", wheel="nvshmem"),
)
# fmt: on
HEADERS = {library.stem: library.header for library in LIBRARIES if library.header}
NEWEST_KNOWN_MAJOR = 13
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

MANGLED_IN_TORCH = r"Z(T[VIS])?NK?(3c10|4c10d|2at|5torch|6caffe2)"  # a C++ symbol, after its underscore
# What Python code says where it opens a library by itself, or has torch open them.
OPENS_A_LIBRARY = rb"CDLL\(|LoadLibrary\(|load_library\(|load_nvidia_dynamic_lib"
IMPORTS_TORCH = rb"(?m:^\s*(import|from) torch\b)"

_BY_STEM = {library.stem: library for library in LIBRARIES}
_BY_PREFIX = {library.prefix: library for library in LIBRARIES if library.prefix}
_BY_COMPONENT = {library.component or library.stem: library for library in LIBRARIES}
_FILE_NAME = re.compile(r"lib(?P<stem>.+?)(_static)?\.(a|so(\.(?P<suffix>\d+)[\d.]*)?)")
_SYMBOL = re.compile(rf"_*({'|'.join(sorted(_BY_PREFIX, reverse=True))})[A-Z]")
_LOOKS_LIKE_NVIDIAS = re.compile(r"lib(cu(?!rl|ps|rses)|nv)")


@cache
def stem(path: str) -> str:
    """Return `cudart` for libcudart.so.13, libcudart.so and libcudart_static.a."""
    name = os.path.basename(path)
    match = _FILE_NAME.fullmatch(name)
    return match["stem"] if match else name


@cache
def library_of(path: str) -> Library | None:
    """Return the row for a file name or a stem, or None where that is no CUDA library."""
    name = stem(path)
    wholes = (each for each in LIBRARIES if each.has_parts and re.fullmatch(rf"{each.stem}[\w-]*", name))
    return _BY_STEM.get(name) or next(wholes, None)


def library_of_component(component: str) -> Library:
    """Return the row for a target of FindCUDAToolkit, such as `cuda_driver`; a bare one if there is none."""
    name = component.removesuffix("_static")
    return _BY_COMPONENT.get(name) or (library_of(name) or Library(name))._replace(stem=name)


def library_of_symbol(symbol: str) -> Library | None:
    """Return the library that a symbol's prefix points to."""
    match = _SYMBOL.match(symbol)
    return _BY_PREFIX[match[1]] if match else None


def is_cuda_library(path: str) -> bool:
    return library_of(path) is not None


def is_driver_library(path: str) -> bool:
    library = library_of(path)
    return library is not None and library.comes_with == "driver"


def comes_with_toolkit(path: str) -> bool:
    """Return whether a library is part of the toolkit or the driver, unlike cuDNN or NCCL."""
    library = library_of(path)
    return library is not None and library.comes_with != "add-on"


def may_belong_in_a_toolkit(name: str) -> bool:
    """Return whether a file has a row or a name in NVIDIA's style, as the toolkit's small archives do."""
    return (is_cuda_library(name) or bool(_LOOKS_LIKE_NVIDIAS.match(name))) and not is_driver_library(name)


def is_cuda_symbol(name: str) -> bool:
    return bool(_SYMBOL.match(name))


def majors(soname: str) -> frozenset[int]:
    """Return the CUDA majors that ship this SONAME; none where it does not tell."""
    match = _FILE_NAME.fullmatch(soname)
    if not match or not match["suffix"] or not (library := _BY_STEM.get(match["stem"])):
        return frozenset()
    suffix = int(match["suffix"])
    # cudart's number is the major, also of a release that is newer than the table.
    return frozenset([suffix] if library.stem == "cudart" else library.majors.get(suffix, ()))


def sample_symbol(soname: str) -> str:
    """Return a function of this library, to show what an error about it looks like."""
    library = library_of(soname)
    return library.sample if library else "..."


def defines(soname: str, symbol: str) -> bool:
    """Return whether a symbol's prefix is that of this CUDA library."""
    library = library_of(soname)
    prefix = library and (library.prefix or stem(soname))
    return bool(prefix and re.match(rf"_*{re.escape(prefix)}[A-Z]", symbol))


def wheel_of(soname: str, major: int) -> tuple[str, str] | None:
    """Return the name of NVIDIA's wheel with this library, and its folder below site-packages."""
    library = library_of(soname)
    if not library or not library.wheel:
        return None
    name = f"nvidia-{library.wheel.replace('_', '-')}"
    if major >= 13 and library.comes_with == "toolkit":  # these share one folder, and drop the suffix
        return name, f"nvidia/cu{major}/lib"
    return f"{name}-cu{major}", f"nvidia/{library.wheel}/lib"


def soname(name: str, major: int) -> str | None:
    """Return the SONAME of a library such as `cusparse` in one CUDA major, where that is known."""
    if name == "cudart":
        return f"libcudart.so.{major}" + (".0" if major == 11 else "")
    suffixes = [suffix for suffix, majors in _BY_STEM[name].majors.items() if major in majors]
    return f"lib{name}.so.{max(suffixes)}" if suffixes else None


def added_in(architecture: int, suffix: str) -> str | None:
    if suffix == "f" and architecture != 110:
        return "12.9"
    return "12.0" if (architecture, suffix) == (90, "a") else _ADDED_IN.get(architecture)


def dropped_in(architecture: int) -> str | None:
    if architecture in (35, 37):
        return "12.0"
    return "13.0" if 50 <= architecture < 75 or architecture == 101 else None
