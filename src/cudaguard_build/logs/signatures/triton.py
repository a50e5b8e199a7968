"""Triton, which compiles a helper in C when it starts."""

from ...edits import ChangePackage, PrependPathEntry
from .. import remedies
from ..signature import Cause, Role, Signature
from .common import CPU_TORCH, NO_DRIVER

_LINK = Cause(
    "there is no usable libcuda.so; in containers and under WSL, the driver provides only libcuda.so.1",
    "make libcuda.so a symlink to libcuda.so.1, or set TRITON_LIBCUDA_PATH to a directory that has both",
    "-windows",
)
_PYTHON_H = (
    Cause(
        "the Python headers are not installed",
        "install the package python3-dev or python3-devel for your Python version",
        "-windows",
    ),
    Cause(
        "an embedded Python has no include and libs directories",
        "copy both directories from a full installation of the same Python version",
        "windows",
    ),
)
_HELPER = r"(?:cuda_utils|triton[/\\](?:runtime|common)[/\\]build)"

SIGNATURES = {
    "triton-helper": Signature(
        "the loader",
        (),
        "triton-helper",
        "load",
        "Triton's cached helper module was linked without the driver library",
        (
            _LINK._replace(
                remedy=f"{_LINK.remedy}; then delete the helper module's entry in ~/.triton/cache", when=""
            ),
            Cause(
                "the symlink was fixed, but the broken helper module is still cached",
                "delete the helper module's cache entry",
            ),
        ),
        hides=("driver-symbol", "triton-build"),
    ),
    "triton-python-h": Signature(
        "gcc",
        (r"(?:cuda_utils|/tmp\w{8}/main)\.c:[\d:]{1,8} (?:fatal )?error: (?:include file ')?python\.h",),
        "triton-helper",
        "load",
        "Triton could not compile its helper module: Python.h is missing",
        (*_PYTHON_H,),
    ),
    "triton-link": Signature(
        "GNU ld",
        (rf"cannot find -lcuda\b.{{0,1000}}?{_HELPER}",),
        "triton-helper",
        "load",
        "Triton could not link its helper module: libcuda.so was not found",
        (
            _LINK._replace(when=""),
            Cause(
                "the linker does not search the toolkit's stub library, which would do",
                "add its directory to LIBRARY_PATH",
                "",
                (PrependPathEntry("LIBRARY_PATH", "{toolkit}/lib64/stubs"),),
            ),
        ),
        hides=("driver-link",),
    ),
    "triton-libcuda": Signature(
        "Triton",
        (r"libcuda\.so cannot found",),
        "triton-helper",
        "load",
        "Triton could not find libcuda.so",
        (
            Cause(
                "the driver's directory is not in the ldconfig cache",
                "set TRITON_LIBCUDA_PATH to that directory (/usr/lib64-nvidia on Colab), or add it to the cache",
            ),
            _LINK,
            *NO_DRIVER,
        ),
    ),
    "triton-compiler": Signature(
        "Triton",
        (r"failed to find c compiler\. please specify via cc",),
        "triton-helper",
        "load",
        "Triton found no C compiler to build its helper module",
        (
            Cause(
                "gcc is not installed, for example in a runtime image",
                "install build-essential, or set CC to a C compiler",
                "-windows",
            ),
            Cause(
                "MSVC is not on PATH",
                "upgrade triton-windows, which includes a compiler, or use a developer prompt",
                "windows",
            ),
        ),
    ),
    "triton-build": Signature(
        "Triton",
        (
            r"cuda_utils.{0,1000}?returned non-zero exit status",
            r"/tmp\w{8}/main\.c'.{0,800}?'-lcuda'.{0,600}?returned non-zero",
        ),
        "triton-helper",
        "load",
        "Triton could not build its helper module",
        (*_PYTHON_H, _LINK),
    ),
    "triton-driver": Signature(
        "Triton",
        (r"0 active drivers \(\[\]\)",),
        "driver-absent",
        "run",
        "Triton found no GPU",
        (*NO_DRIVER, *CPU_TORCH),
    ),
    "triton-ptx": Signature(
        "Triton",
        (r"triton error \[cuda\]: device kernel image is invalid",),
        "driver-too-old",
        "run",
        "the driver is too old for the ptxas bundled with Triton",
        (
            Cause(
                "the bundled ptxas is from a newer CUDA major version",
                "upgrade the driver, or set TRITON_PTXAS_PATH to the ptxas of a CUDA version that the driver supports",
            ),
        ),
        hides=("error-209",),
    ),
    "triton-architecture": Signature(
        "Triton's own ptxas",
        (r"value 'sm_(?P<arch>\d{2,3}[af]?)' is not defined for option 'gpu-name",),
        "triton-ptxas",
        "compile",
        "the ptxas that Triton runs does not know the GPU architecture {arch}",
        (
            Cause(
                "the ptxas in Triton's wheel is older than the GPU",
                "set TRITON_PTXAS_PATH to the ptxas of a newer toolkit[[ (CUDA {added} or later)]]",
                "-dropped",
                (remedies.new_ptxas,),
            ),
            Cause(
                "this Triton is older than the GPU", "upgrade torch, which brings a newer Triton", "-dropped"
            ),
            Cause(
                "CUDA {dropped} dropped this architecture",
                "set TRITON_PTXAS_PATH to the ptxas of an older toolkit",
                "",
                (remedies.new_ptxas,),
            ),
        ),
        hides=("architecture",),
        when="ptxas_of_triton",
    ),
    "triton-ptxas": Signature(
        "Triton",
        (r"cannot find ptxas", r"triton only support cuda 10\.0 or higher"),
        "triton-ptxas",
        "compile",
        "Triton found no usable ptxas",
        (
            Cause(
                "the bundled ptxas is missing, or this Triton does not know the CUDA version of the ptxas that it was given",
                "reinstall the Triton version that torch pins, or set TRITON_PTXAS_PATH to the ptxas of a CUDA 12 toolkit",
            ),
        ),
    ),
    "whisper-triton": Signature(
        "Whisper",
        (r"failed to launch triton kernels, likely due to missing cuda",),
        "triton-helper",
        "run",
        "Triton did not start, so Whisper's word timing runs more slowly",
        (
            Cause(
                "triton on PyPI has no Windows build",
                "install triton-windows, or ignore the warning",
                "windows",
                (ChangePackage("triton-windows", "*"),),
            ),
            Cause(
                "Triton cannot compile its helper module",
                "install gcc and the Python headers, and upgrade Whisper together with the triton version that torch pins",
                "-windows",
            ),
        ),
        Role.FALLBACK,
    ),
}
