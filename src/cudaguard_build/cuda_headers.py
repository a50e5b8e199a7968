"""Which headers are CUDA's, and the packages of those that belong to no library.

A project's own headers often start with `cuda`, so a prefix is not enough. The names are those in NVIDIA's
wheels for CUDA 12 and 13.
"""

import re
from functools import cache

from . import catalog
from .catalog import Packages

SAMPLES = "samples"  # which recent toolkits leave out
_RELEASE = "{major}-{minor}"
_LIBRARY_HEADERS = {
    "cudart": r"cuda(_(runtime(_api)?|device_runtime_api|[bf]f?p?(16|8|6|4)|gl_interop|pipeline))?\.h"
    r"|cooperative_groups(/\w+)?\.h|cuComplex\.h|(driver|vector|library)_types\.h|device_launch_parameters\.h",
    "cublas": r"cublas(_v2|_api|Lt|Xt)?\.h",
    "cudnn": r"cudnn(_v\d|_version)?\.h",
    "cufft": r"cufft(Xt|w)?\.h",
    "cufile": r"cufile\.h",
    "cupti": r"cupti(_(activity|callbacks|events|target|profiler_target))?\.h",
    "curand": r"curand(_kernel|_mtgp32\w*|_philox4x32_x)?\.h",
    "cusolver": r"cusolver(Dn|Sp|Rf|Mg|_common)\.h",
    "cusparse": r"cusparse(_v2)?\.h",
    "cutensor": r"cutensor\.h",
    "nccl": r"nccl\.h",
    "nppc": r"npp[is]?\.h|nppdefs\.h|nppcore\.h",
    "nvfatbin": r"nvFatbin\.h",
    "nvidia-ml": r"nvml\.h",
    "nvJitLink": r"nvJitLink\.h",
    "nvjpeg": r"nvjpeg\.h",
    "nvrtc": r"nvrtc\.h",
}
_HEADERS_ONLY = {
    "cccl": r"(cub|thrust|nv)/.*|cuda/(std/.*|[a-z_]+)",
    "crt": r"crt/\w+\.h(pp)?",
    "nvtx": r"nvtx3/.*|nvToolsExt\w*\.h",
    SAMPLES: r"helper_(cuda(_drvapi)?|functions|gl|image|math|string|timer)\.h",
    "profiler-api": r"cuda_profiler_api\.h|cudaProfiler\.h",
}


@cache
def package_of(header: str) -> str:
    """Return the stem of a CUDA header's library, or the name of its toolkit component, or ""."""
    patterns = (*_LIBRARY_HEADERS.items(), *_HEADERS_ONLY.items())
    return next((name for name, pattern in patterns if re.fullmatch(pattern, header)), "")


def packages_with(header: str) -> Packages:
    """Return what to install to get a header."""
    if (name := package_of(header)) in ("", SAMPLES):
        return Packages()
    if library := catalog.library_of(name):
        return library.packages
    extra, system = name.removesuffix("-api"), f"cuda-{name}-{_RELEASE}"
    conda = {"nvtx": "cuda-nvtx-dev", "crt": "cuda-crt"}.get(name, f"cuda-{name}")
    return Packages(extra, conda, "", system, system, since=(13, 0) if name == "crt" else (11, 8))


def is_of_an_add_on(file: str) -> bool:
    """Return whether a header or a library is installed separately from the toolkit, as cuDNN is."""
    library = catalog.library_of(package_of(file) or file)
    return library is not None and library.comes_with == "add-on"
