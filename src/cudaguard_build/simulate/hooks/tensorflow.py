"""TensorFlow, which opens CUDA's libraries by name when it looks for GPUs, and uses the CPU if that fails."""

import re
from collections.abc import Iterator

from ... import catalog
from ...machine.versions import numbers
from ...python_env.distributions import Package
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..outcome import Effect

_OPENS = ("cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse")
# The function that it calls for this returns a status, in which 1 is success. It needs no GPU.
_TRY_LIBRARIES = """import ctypes, tensorflow
call = ctypes.CDLL({!r})._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv
call(ctypes.byref(status := ctypes.c_size_t())); assert status.value <= 1, 'Cannot dlopen some GPU libraries'
""".strip().replace("\n", "; ")


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    own = context.own("tensorflow/libtensorflow_framework.so")
    framework = context.binary("tensorflow/libtensorflow_framework.so")
    if not (framework and (package := context.packages.get(own[0].owner))):
        return
    if not (release := built_for(package)):
        if "('is_cuda_build', False)" in _build_info(package):
            yield context.start.then(package.name, package.name)
        return
    names = [catalog.soname(stem, numbers(release)[0]) for stem in _OPENS]
    if cudnn := _stated(package, "cudnn_version", r"nvidia-cudnn-cu\d+\W.*?[=>]=(\d+)"):
        names.append(f"libcudnn.so.{cudnn}")

    def attempt(start: Interpreter) -> Interpreter:
        interpreter = start.then(package.name, package.name, _TRY_LIBRARIES.format(framework.path))
        for name in filter(None, names):
            interpreter.on_first_use(interpreter.open_by_name(name, framework), Effect.FALLS_BACK)
        return interpreter

    yield from context.with_or_without_torch(attempt)


def built_for(package: Package) -> str | None:
    return _stated(package, "cuda_version", r"nvidia-cuda-runtime\S*?\W.*?[=>]=(\d+\.\d+)")


def _stated(package: Package, key: str, in_requirement: str) -> str | None:
    """Return a version from its build information, or from its requirements, where newer ones keep it."""
    code = _build_info(package)
    if "('is_cuda_build', True)" not in code:
        return None
    found = re.findall(rf"'{key}', '(\d+(?:\.\d+)?)", code)
    found += re.findall(in_requirement, "\n".join(package.requires))
    return next(iter(found), None)


def _build_info(package: Package) -> str:
    return package.machine.fs.read_text(f"{package.site}/tensorflow/python/platform/build_info.py")


HOOK = Hook("tensorflow(-gpu)?|tf-nightly", simulate, ("tensorflow",), built_for)
