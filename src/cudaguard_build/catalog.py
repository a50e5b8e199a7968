"""Facts about CUDA's libraries and releases, with one row in LIBRARIES for each library.

Names follow the library list of NVIDIA's cuda-pathfinder. The SONAMEs for CUDA 12 and 13 come from
NVIDIA's wheels and that list; those for CUDA 11 from the list alone, as do the DLL names. The libraries that
each DLL loads at run time were read from the strings of the DLLs in the wheels.

Package names come from PyPI and conda-forge, and tests/cli/package_names.py verifies them. The apt and
dnf names are for NVIDIA's repositories. They come from its guides and package lists, and are not tested.
"""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple


class Packages(NamedTuple):
    """What to install to build with a library. A name is empty where there is none, or none is known.

    {major} and {minor} stand for the toolkit's release.
    """

    pip: str = ""  # an extra of cuda-toolkit or, for an add-on, a project
    conda: str = ""
    conda_static: str = ""  # the static library, which apt and dnf ship with the headers and wheels omit
    apt: str = ""
    dnf: str = ""
    since: tuple[int, int] = (11, 8)  # the first release for which all of these exist


class Library(NamedTuple):
    stem: str  # of its file name: `cudart` for libcudart.so.13
    comes_with: Literal["toolkit", "driver", "add-on"] = "toolkit"
    has_parts: bool = False  # any file whose stem starts with this one belongs to it
    majors: Mapping[int, tuple[int, ...]] = {}  # the CUDA majors that ship each number of its SONAME
    wheel: str = ""  # its directory under nvidia/ in NVIDIA's wheels, which also names the wheel
    in_wheels: Mapping[int, tuple[int, ...]] = {}  # like `majors`, but only what is on PyPI
    wheel_version: str = ""  # the start of the wheel's version, where that is not the SONAME's number
    header: str = ""
    prefix: str = ""  # of its function names, if no other library uses it
    sample: str = "..."  # a function, to show what an error about it looks like
    component: str = ""  # its name in FindCUDAToolkit, where that is not the stem
    packages: Packages = Packages()
    is_static: bool = False  # there is only an archive
    dll: str = ""  # its name on Windows, with {} for the number that its SONAME has
    opens: tuple[str, ...] = ()  # the stems of the libraries that its DLL must load at run time
    product: str = ""  # the name of an add-on, where that is not its stem


def _usual(base: str, extra: str = "", since: tuple[int, int] = (11, 8)) -> Packages:
    """Return the package names of a toolkit component that follows the usual naming scheme."""
    release = "{major}-{minor}"
    apt, dnf = f"{base}-dev-{release}", f"{base}-devel-{release}"
    return Packages(extra, f"{base}-dev", f"{base}-static", apt, dnf, since)


_AS_THE_TOOLKIT = {11: (11,), 12: (12,), 13: (13,)}
_CUFFT = {10: (11,), 11: (12,), 12: (13,)}
_CUSPARSE = {11: (11,), 12: (12, 13)}
_CUBLAS_PACKAGES = _usual("libcublas", "cublas")
_CUFFT_PACKAGES = _usual("libcufft", "cufft")
_CUFILE_PACKAGES = _usual("libcufile", "cufile", since=(12, 6))
_CUPTI_PACKAGES = _usual("cuda-cupti", "cupti")._replace(dnf="cuda-cupti-{major}-{minor}")
_CUSOLVER_PACKAGES = _usual("libcusolver", "cusolver")
_NPP_PACKAGES = _usual("libnpp", "npp")
_NVRTC_PACKAGES = _usual("cuda-nvrtc", "nvrtc")
# After a change, run cmake/write_protocol.py: the CMake module has these names too.
# fmt: off
LIBRARIES = (
    Library("cuda", "driver", prefix="cu", sample="cuMemCreate", component="cuda_driver",
            packages=_usual("cuda-driver")._replace(conda_static=""), dll="nvcuda.dll"),
    Library("nvcuvid", "driver"),
    Library("nvidia-", "driver", has_parts=True),
    Library("nvidia-ml", "driver", prefix="nvml", component="nvml",
            packages=_usual("cuda-nvml")._replace(conda_static=""), dll="nvml.dll"),

    Library("cublas", majors=_AS_THE_TOOLKIT, wheel="cublas", in_wheels=_AS_THE_TOOLKIT, header="cublas_v2.h",
            prefix="cublas", sample="cublasGemmEx", packages=_CUBLAS_PACKAGES,
            dll="cublas64_{}.dll", opens=("cuda",)),
    Library("cublasLt", majors=_AS_THE_TOOLKIT, wheel="cublas", in_wheels=_AS_THE_TOOLKIT, prefix="cublasLt",
            sample="cublasLtCreate", packages=_CUBLAS_PACKAGES, dll="cublasLt64_{}.dll", opens=("cuda",)),
    Library("cublasmp"),
    Library("cudadevrt", is_static=True, packages=_usual("cuda-cudart", "cudart")),
    Library("cudart", majors=_AS_THE_TOOLKIT, wheel="cuda_runtime", in_wheels=_AS_THE_TOOLKIT,
            header="cuda_runtime_api.h", prefix="cuda", sample="cudaMemset",
            packages=_usual("cuda-cudart", "cudart"), dll="cudart64_{}.dll", opens=("cuda",)),
    Library("cudla"),
    Library("cufft", majors=_CUFFT, wheel="cufft", in_wheels=_CUFFT, header="cufft.h", prefix="cufft",
            sample="cufftDestroy", packages=_CUFFT_PACKAGES, dll="cufft64_{}.dll"),
    Library("cufftMp"),
    Library("cufftw", packages=_CUFFT_PACKAGES),
    Library("cufile", wheel="cufile", in_wheels={0: (12, 13)}, wheel_version="1", component="cuFile",
            packages=_CUFILE_PACKAGES),
    Library("cufile_rdma", component="cuFile_rdma", packages=_CUFILE_PACKAGES),
    Library("culibos", is_static=True,
            packages=_usual("cuda-culibos", "culibos", since=(13, 0))._replace(conda="", conda_static="")),
    Library("cupti", wheel="cuda_cupti", in_wheels=_AS_THE_TOOLKIT, packages=_CUPTI_PACKAGES),
    Library("curand", wheel="curand", in_wheels={10: (11, 12, 13)}, header="curand.h", prefix="curand",
            sample="curandGetVersion", packages=_usual("libcurand", "curand"), dll="curand64_{}.dll"),
    Library("cusolver", majors={10: (11,), 11: (11, 12), 12: (13,)}, wheel="cusolver",
            in_wheels={11: (11, 12), 12: (13,)}, header="cusolverDn.h", prefix="cusolver",
            sample="cusolverDnCreate", packages=_CUSOLVER_PACKAGES, dll="cusolver64_{}.dll"),
    Library("cusolverMg", packages=_CUSOLVER_PACKAGES),
    Library("cusolverMp"),
    Library("cusparse", majors=_CUSPARSE, wheel="cusparse", in_wheels=_CUSPARSE, header="cusparse.h",
            prefix="cusparse", sample="cusparseCreate", packages=_usual("libcusparse", "cusparse"),
            dll="cusparse64_{}.dll"),
    Library("nppc", packages=_NPP_PACKAGES),
    Library("nppi", has_parts=True, packages=_NPP_PACKAGES),
    Library("npps", packages=_NPP_PACKAGES),
    Library("nvblas", packages=_CUBLAS_PACKAGES),
    Library("nvfatbin", packages=_usual("libnvfatbin", "nvfatbin", since=(12, 4))),
    Library("nvJitLink", majors=_AS_THE_TOOLKIT, wheel="nvjitlink", in_wheels={12: (12,), 13: (13,)},
            prefix="nvJitLink", packages=_usual("libnvjitlink", "nvjitlink", since=(12, 0)),
            dll="nvJitLink_{}0_0.dll"),
    Library("nvjpeg", packages=_usual("libnvjpeg", "nvjpeg")),
    Library("nvjpeg2k"),
    Library("nvperf_host", packages=_CUPTI_PACKAGES),
    Library("nvperf_target", packages=_CUPTI_PACKAGES),
    Library("nvrtc", majors=_AS_THE_TOOLKIT, wheel="cuda_nvrtc", in_wheels=_AS_THE_TOOLKIT, header="nvrtc.h",
            prefix="nvrtc", sample="nvrtcVersion", packages=_NVRTC_PACKAGES, dll="nvrtc64_{}0_0.dll"),
    Library("nvrtc-builtins", component="nvrtc_builtins", packages=_NVRTC_PACKAGES),
    Library("nvToolsExt"),
    Library("nvvm"),

    Library("cudnn", "add-on", has_parts=True, wheel="cudnn", in_wheels={8: (11, 12), 9: (11, 12, 13)},
            prefix="cudnn", sample="cudnnCreate", product="cuDNN",
            packages=Packages("nvidia-cudnn-cu{major}", "cudnn", "",
                              "libcudnn9-dev-cuda-{major}", "libcudnn9-devel-cuda-{major}"),
            dll="cudnn64_{}.dll", opens=("cudnn_graph", "cudnn_ops", "cudnn_cnn")),
    Library("cudss", "add-on"),
    Library("cusparseLt", "add-on", wheel="cusparselt", in_wheels={0: (12, 13)}),
    Library("custatevec", "add-on"),
    Library("cutensor", "add-on", has_parts=True,
            packages=Packages("cutensor-cu{major}", "cutensor", since=(12, 0))),
    Library("nccl", "add-on", wheel="nccl", in_wheels={2: (11, 12, 13)}, prefix="nccl",
            sample="ncclGetVersion",
            # apt and dnf would take the build for the newest CUDA, because all have the same name.
            packages=Packages("nvidia-nccl-cu{major}", "nccl")),
    Library("nvcomp", "add-on"),
    Library("nvinfer", "add-on", has_parts=True, product="TensorRT"),
    Library("nvonnxparser", "add-on", product="TensorRT"),
    Library("nvshmem_host", "add-on", wheel="nvshmem", in_wheels={3: (11, 12, 13)}),
)
# fmt: on
# Must match the `toolkit` extra in pyproject.toml.
TOOLKIT_WHEELS = "cuda-toolkit[nvcc,cudart,cublas,cccl,crt,nvvm,culibos,nvml]==13.0.2"
HEADERS = {library.stem: library.header for library in LIBRARIES if library.header}
# The add-ons that are located for a project and checked for their CUDA major, with their display names.
SOUGHT_ADD_ONS = {"cudnn": "cuDNN", "nccl": "NCCL"}
NEWEST_KNOWN_MAJOR = 13
# https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html
LOWEST_DRIVER = {11: "450.80.02", 12: "525.60.13", 13: "580.65.06"}
# The driver branch that came with each toolkit, from NVIDIA's release notes. The toolkit's PTX requires it.
DRIVER_BRANCH: dict[tuple[int, ...], int] = {
    **{(11, minor): branch for minor, branch in enumerate([450, 455, 460, 465, 470, 495, 510, 515, 520])},
    **{(12, minor): branch for minor, branch in enumerate([525, 530, 535, 545, 550, 555, 560])},
    (12, 8): 570,
    (12, 9): 575,
    **{(13, minor): branch for minor, branch in enumerate([580, 590, 595, 610, 615])},
}
# The newest GCC that each toolkit's crt/host_config.h accepts, from its first release that does.
_NEWEST_GCC = {
    (10, 0): 7,
    (10, 1): 8,
    (11, 0): 9,
    (11, 1): 10,
    (11, 4): 11,
    (12, 0): 12,
    (12, 4): 13,
    (12, 8): 14,
    (13, 0): 15,
    (13, 4): 16,
}
# From the conflicts in Spack's CUDA package. They only explain what nvcc itself has rejected.
_ADDED_IN = {80: "11.0", 86: "11.1", 87: "11.4", 89: "11.8", 90: "11.8", 110: "13.0"}
_ADDED_IN |= {100: "12.8", 101: "12.8", 120: "12.8", 103: "12.9", 121: "12.9"}
_ADDED_IN |= {88: "13.0", 107: "13.4"}  # from nvcc --list-gpu-arch of each release

MANGLED_IN_TORCH = r"Z(T[VIS])?NK?(3c10|4c10d|2at|5torch|6caffe2)"  # a C++ symbol, after its underscore
# Patterns for Python code that loads a library itself, or imports torch, which loads them.
OPENS_A_LIBRARY = rb"CDLL\(|LoadLibrary\(|load_library\(|load_nvidia_dynamic_lib"
IMPORTS_TORCH = rb"(?m:^\s*(import|from) torch\b)"

_BY_STEM = {library.stem: library for library in LIBRARIES}
_BY_PREFIX = {library.prefix: library for library in LIBRARIES if library.prefix}
_BY_COMPONENT = {library.component or library.stem: library for library in LIBRARIES}
_FILE_NAME = re.compile(r"lib(?P<stem>.+?)(_static)?\.(a|so(\.(?P<suffix>\d+)[\d.]*)?)")
# Such as cudart64_110.dll, nvrtc64_120_0.dll, cupti64_2024.1.1.dll, nvinfer_10.dll and cudart_static.lib.
_WINDOWS_NAME = r"(?P<stem>.+?)(_static|(64)?_(?P<suffix>\d{1,9})[\d._]*|64)?\.(dll|lib)"
_WINDOWS_STEMS = {name.lower(): name for name in _BY_STEM} | {"nvcuda": "cuda", "nvml": "nvidia-ml"}
_SYMBOL = re.compile(rf"_*({'|'.join(sorted(_BY_PREFIX, reverse=True))})[A-Z]")
_LOOKS_LIKE_NVIDIAS = re.compile(r"lib(cu(?!rl|ps|rses)|nv)")


@cache
def stem(path: str) -> str:
    """Return `cudart` for libcudart.so.13, libcudart.so, libcudart_static.a and cudart64_13.dll."""
    return _stem_and_number(os.path.basename(path))[0]


def _stem_and_number(name: str) -> tuple[str, int | None]:
    """Split a file name. A DLL's number is converted to that of the SONAME: 11 for cudart64_110."""
    if match := _FILE_NAME.fullmatch(name):
        return match["stem"], int(match["suffix"]) if match["suffix"] else None
    lower = name.lower()
    if not lower.endswith((".dll", ".lib")) or not (match := re.fullmatch(_WINDOWS_NAME, lower)):
        return name, None
    plain, digits = match["stem"], match["suffix"]
    has_minor = digits and (len(digits) == 3 or (plain == "cudart" and int(digits) > 30))
    return _WINDOWS_STEMS.get(plain, plain), int(digits[:-1] if has_minor else digits) if digits else None


@cache
def library_of(path: str) -> Library | None:
    """Return the row for a file name or a stem, or None if it is not a CUDA library."""
    name = stem(path)
    wholes = (each for each in LIBRARIES if each.has_parts and re.fullmatch(rf"{each.stem}[\w-]*", name))
    return _BY_STEM.get(name) or next(wholes, None)


def library_of_component(component: str) -> Library:
    """Return the row for a FindCUDAToolkit target such as `cuda_driver`, or a default row if unknown."""
    name = component.removesuffix("_static")
    return _BY_COMPONENT.get(name) or (library_of(name) or Library(name))._replace(stem=name)


def file_of_component(component: str) -> str:
    """Return the name of the library that one of FindCUDAToolkit's targets stands for."""
    library = library_of_component(component)
    ending = "_static.a" if component.endswith("_static") else ".a" if library.is_static else ".so"
    return f"lib{library.stem}{ending}"


def component_of_header(header: str) -> str:
    """Return `cusolver` for cusolverDn.h and `nccl` for nccl.h, or "" for any other file."""
    library = library_of_symbol(f"{re.split('[A-Z_.]', header)[0]}X") if header.endswith(".h") else None
    return (library.component or library.stem) if library else ""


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
    """Return the CUDA majors that ship this SONAME, or an empty set if that is unknown."""
    name, suffix = _stem_and_number(soname)
    if suffix is None or not (library := _BY_STEM.get(name)):
        return frozenset()
    # cudart's number is the CUDA major, even for a release that is newer than the table.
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
    """Return the name of NVIDIA's wheel with this library, and its directory below site-packages."""
    library = library_of(soname)
    if not library or not library.wheel:
        return None
    name = f"nvidia-{library.wheel.replace('_', '-')}"
    if major >= 13 and library.comes_with == "toolkit":  # these share one directory, and drop the suffix
        return name, f"nvidia/cu{major}/lib"
    return f"{name}-cu{major}", f"nvidia/{library.wheel}/lib"


def wheel_series(soname: str, major: int) -> str | None:
    """Return the version prefix of the wheel that has this SONAME, or None if PyPI has no such wheel."""
    library, suffix = library_of(soname), _stem_and_number(soname)[1]
    if not library or suffix is None or major not in library.in_wheels.get(suffix, ()):
        return None
    return library.wheel_version or str(suffix)


def conda_runtime(soname: str, major: int) -> str:
    """Return conda-forge's package with this library, or "". It splits the toolkit from CUDA 12 on."""
    if (library := library_of(soname)) and wheel_series(soname, major) and major >= 12:
        return library.packages.conda.removesuffix("-dev")
    return ""


def soname(name: str, major: int) -> str | None:
    """Return the SONAME of a library such as `cusparse` in one CUDA major, where that is known."""
    if name == "cudart":
        return f"libcudart.so.{major}" + (".0" if major == 11 else "")
    library = _BY_STEM[name]
    suffixes = [suffix for suffix, majors in (library.majors or library.in_wheels).items() if major in majors]
    return f"lib{name}.so.{max(suffixes)}" if suffixes else None


def dll_name(name: str, major: int) -> str | None:
    """Return the DLL of a library such as `cusparse` in one CUDA major, where that is known."""
    pattern, number = _BY_STEM[name].dll, _stem_and_number(soname(name, major) or "")[1]
    if major == 11 and name in ("cudart", "nvrtc"):
        return {"cudart": "cudart64_110.dll", "nvrtc": "nvrtc64_112_0.dll"}[name]
    return pattern.format(number) if pattern and (number or "{}" not in pattern) else None


def opened_by_dll(dll: str) -> list[str]:
    """Return the DLLs that an NVIDIA DLL loads at run time. cuDNN's parts share its version number."""
    name, number = _stem_and_number(dll)
    stems = _BY_STEM[name].opens if name in _BY_STEM else ()
    if (name, number) == ("cudnn", 8):
        stems = ("cudnn_ops_infer", "cudnn_cnn_infer")
    return [_BY_STEM[each].dll if each in _BY_STEM else f"{each}64_{number}.dll" for each in stems]


def dll_dir_of_wheel(dll: str, major: int) -> str | None:
    """Return the directory below site-packages in which NVIDIA's wheel for Windows has a DLL."""
    if not (wheel := wheel_of(dll, major)):
        return None
    return wheel[1].removesuffix("lib") + ("bin/x86_64" if f"/cu{major}/" in wheel[1] else "bin")


def added_in(architecture: int, suffix: str) -> str | None:
    if suffix == "f" and architecture != 110:
        return "12.9"
    return "12.0" if (architecture, suffix) == (90, "a") else _ADDED_IN.get(architecture)


def dropped_in(architecture: int) -> str | None:
    if architecture in (35, 37):
        return "12.0"
    return "13.0" if 50 <= architecture < 75 or architecture == 101 else None


def supports(major: int, architecture: int) -> bool:
    """Return whether a CUDA major may have code for a GPU. A newer GPU may still run an older major's PTX."""
    dropped = dropped_in(architecture)
    return not dropped or major < int(dropped.partition(".")[0])


def driver_for_ptx(release: tuple[int, ...]) -> int:
    """Return the lowest driver branch for a release's PTX. Past the table, that is only a lower bound."""
    return max((branch for known, branch in DRIVER_BRANCH.items() if known <= release), default=0)


def newest_gcc(release: tuple[int, ...]) -> int:
    """Return the newest GCC that a release is known to accept, or 0 if none is known."""
    return max((gcc for first, gcc in _NEWEST_GCC.items() if first <= release), default=0)
