"""Triton, which compiles a helper in C when it starts."""

from ..signature import Cause, Role, Signature
from .common import NO_DRIVER

_LINK = "make libcuda.so a symlink to libcuda.so.1 (ln -s), or set TRITON_LIBCUDA_PATH to a directory that has both"
_HELPER = r"(?:cuda_utils|triton[/\\](?:runtime|common)[/\\]build)"

SIGNATURES = {
    "triton-helper": Signature(
        "the loader",
        {},
        "triton-helper",
        "load",
        "Triton's cached helper module was linked without the driver library",
        (
            Cause(
                "libcuda.so is an empty file or a different library",
                f"{_LINK}; then delete the helper module's cache entry (by default in ~/.triton/cache)",
            ),
            Cause(
                "the symlink was fixed, but the broken helper module is still cached",
                "delete the helper module's cache entry",
            ),
        ),
        hides=("driver-symbol", "triton-build"),
        examples=("/x/cuda_utils.so: undefined symbol: cuModuleGetFunction",),
    ),
    "triton-python-h": Signature(
        "gcc",
        {
            r"(?:cuda_utils|/tmp\w{8}/main)\.c:[\d:]{1,8} (?:fatal )?error: (?:include file ')?python\.h": "/tmp/x/cuda_utils.c:5:10: fatal error: Python.h: No such file",
        },
        "triton-helper",
        "load",
        "Triton could not compile its helper module: Python.h is missing",
        (
            Cause(
                "the Python headers are not installed",
                "install python3-dev (dnf: python3-devel) for your Python version",
                "-windows",
            ),
            Cause(
                "an embedded Python has no include and libs directories",
                "copy both directories from a full installation of the same Python version",
                "windows",
            ),
        ),
    ),
    "triton-link": Signature(
        "GNU ld",
        {
            rf"cannot find -lcuda\b.{{0,1000}}?{_HELPER}": "ld: cannot find -lcuda File /x/triton/runtime/build.py"
        },
        "triton-helper",
        "load",
        "Triton could not link its helper module: libcuda.so was not found",
        (
            Cause(
                "the driver provides only libcuda.so.1, as happens in containers and under WSL",
                f"{_LINK}; or export LIBRARY_PATH=/usr/local/cuda/lib64/stubs",
            ),
        ),
        hides=("driver-link",),
    ),
    "triton-libcuda": Signature(
        "Triton",
        {r"libcuda\.so cannot found": "AssertionError: libcuda.so cannot found!"},
        "triton-helper",
        "load",
        "Triton could not find libcuda.so",
        (
            Cause(
                "the driver's directory is not in the ldconfig cache",
                "run ldconfig on the driver's directory (/usr/lib64-nvidia on Colab), or set TRITON_LIBCUDA_PATH to it",
            ),
            Cause("only libcuda.so.1 exists", _LINK),
            *NO_DRIVER,
        ),
    ),
    "triton-compiler": Signature(
        "Triton",
        {
            r"failed to find c compiler\. please specify via cc": "Failed to find C compiler. Please specify via CC environment variable."
        },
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
        {
            r"cuda_utils.{0,1000}?returned non-zero exit status": "Command '['gcc', '-o', 'cuda_utils.so', '-lcuda']' returned non-zero exit status 1."
        },
        "triton-helper",
        "load",
        "Triton could not build its helper module",
        (
            Cause("Python.h is missing", "install python3-dev for your Python version", "-windows"),
            Cause("libcuda.so is missing", _LINK, "-windows"),
            Cause(
                "an embedded Python has no include and libs directories",
                "copy both directories from a full installation of the same Python version, and check that CUDA_PATH points to a toolkit",
                "windows",
            ),
        ),
    ),
    "triton-driver": Signature(
        "Triton",
        {r"0 active drivers \(\[\]\)": "RuntimeError: 0 active drivers ([]). There should only be one."},
        "driver-absent",
        "run",
        "Triton found no GPU",
        (
            *NO_DRIVER,
            Cause(
                "Triton is imported on a machine with no GPU",
                "run the program on a machine with a GPU, or uninstall triton",
            ),
        ),
    ),
    "triton-ptx": Signature(
        "Triton",
        {
            r"triton error \[cuda\]: device kernel image is invalid": "Triton Error [CUDA]: device kernel image is invalid"
        },
        "driver-too-old",
        "run",
        "the driver is too old for the ptxas bundled with Triton",
        (
            Cause(
                "the bundled ptxas is from a newer CUDA major version",
                "upgrade the driver, or export TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas (from a CUDA version that the driver supports)",
            ),
        ),
        hides=("error-209",),
    ),
    "triton-ptxas": Signature(
        "Triton",
        {
            r"cannot find ptxas": "RuntimeError: Cannot find ptxas",
            r"triton only support cuda 10\.0 or higher": "Triton only support CUDA 10.0 or higher, but got CUDA version: 13.0",
        },
        "jit-toolkit",
        "compile",
        "Triton found no usable ptxas",
        (
            Cause(
                "the bundled ptxas is missing, or Triton was given a ptxas from a CUDA version that it does not recognize",
                "reinstall the Triton version that torch pins, or export TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas (from a CUDA 12 toolkit)",
            ),
        ),
    ),
    "whisper-triton": Signature(
        "Whisper",
        {
            r"failed to launch triton kernels, likely due to missing cuda": "Failed to launch Triton kernels, likely due to missing CUDA toolkit"
        },
        "triton-helper",
        "run",
        "Triton did not start, so Whisper's word timing runs more slowly",
        (
            Cause(
                "triton on PyPI has no Windows build",
                "{pip} install triton-windows, or ignore the warning",
                "windows",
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
