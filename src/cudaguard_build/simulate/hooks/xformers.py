"""xformers, which logs a failed load of its kernels, and continues without them."""

import re
from collections.abc import Iterator

from ...machine.versions import Version, dotted
from ...python_env.distributions import Package
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..torch_extensions import load_into_torch

# For each release of torch, the newest one on PyPI that pins it.
# fmt: off
_RELEASES = {
    "2.1.0": "22.post7", "2.1.1": "23", "2.1.2": "23.post1", "2.2.0": "24", "2.2.1": "25",
    "2.2.2": "25.post1", "2.3.0": "26.post1", "2.3.1": "27", "2.4.0": "27.post2", "2.4.1": "28.post1",
    "2.5.0": "28.post2", "2.5.1": "29.post1", "2.6.0": "29.post3", "2.7.0": "30", "2.7.1": "31.post1",
    "2.8.0": "32.post2", "2.9.0": "33.post1", "2.9.1": "33.post2", "2.10.0": "34",
}
# fmt: on
_HAS_ITS_KERNELS = "import xformers._cpp_lib as lib; assert not lib._cpp_library_load_exception"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    if interpreter := load_into_torch(context, "xformers' kernels", "xformers/_C."):
        interpreter.statement = _HAS_ITS_KERNELS
        yield interpreter


def built_for(package: Package) -> str | None:
    info = package.machine.fs.read_text(f"{package.site}/xformers/cpp_lib.json")
    match = re.search(r'"cuda": (\d\d)(\d\d)', info)
    return f"{match[1]}.{int(match[2])}" if match else None


def release_for(torch: Version) -> str | None:
    """Return the PyPI release for a torch. 0.0.36 has no compiled code, and accepts any later torch."""
    release = "36" if torch >= (2, 11) else _RELEASES.get(dotted(torch) or "")
    return release and f"0.0.{release}"


HOOK = Hook("xformers", simulate, built_for=built_for, release_for=release_for)
