"""xformers, which logs a failed load of its kernels, and continues without them."""

import re
from collections.abc import Iterator

from ...python_env.distributions import Package
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..torch_extensions import load_into_torch

_HAS_ITS_KERNELS = "import xformers._cpp_lib as lib; assert not lib._cpp_library_load_exception"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    if interpreter := load_into_torch(context, "xformers' kernels", "xformers/_C."):
        interpreter.statement = _HAS_ITS_KERNELS
        yield interpreter


def built_for(package: Package) -> str | None:
    info = package.machine.fs.read_text(f"{package.site}/xformers/cpp_lib.json")
    match = re.search(r'"cuda": (\d\d)(\d\d)', info)
    return f"{match[1]}.{int(match[2])}" if match else None


HOOK = Hook("xformers", simulate, built_for=built_for)
