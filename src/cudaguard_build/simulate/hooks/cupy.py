"""CuPy, whose core needs cudart at import, and which opens NVRTC for its first kernel."""

import os
from collections.abc import Iterator

from ... import catalog
from ...elf.binary import Binary
from ...host import Host, read_text
from ..hook import BlindSpot, Hook, ImportContext
from ..interpreter import Interpreter


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    """Import the core, and open NVRTC as the first kernel does."""
    host, extensions, start = context.host, context.extensions, context.start
    own = [each for each in extensions if each.top in ("cupy", "cupy_backends")]
    core = [each for each in own if each.module.startswith(("cupy._core.", "cupy_backends.cuda.api."))]
    if not core:
        return
    interpreter = start.then("import cupy", core[0].package)
    libraries = [each for extension in own if isinstance(each := start.files.open(extension.path), Binary)]
    in_core = {extension.path for extension in core}
    for library in libraries:
        needs_cuda = any(map(catalog.is_cuda_library, library.needed))
        if library.path in in_core and needs_cuda and not interpreter.must_open(library.path):
            yield interpreter
            return
    yield interpreter
    nvrtc = next((name for each in libraries for name in each.needed if catalog.stem(name) == "nvrtc"), None)
    if nvrtc:
        later = interpreter.then("CuPy's first kernel", interpreter.package)
        uses_pathfinder = "load_nvidia_dynamic_lib" in read_text(f"{core[0].folder}/cupy/_environment.py")
        outcome = later.outcome(later.process.dlopen_name(nvrtc, libraries[0]))
        if uses_pathfinder and (path := _where_pathfinder_looks(later, host, nvrtc, outcome.is_acceptable)):
            later = interpreter.then(later.action, later.package)
            outcome = later.open(path)
        later.on_first_use(outcome)
        yield later


def _where_pathfinder_looks(
    interpreter: Interpreter, host: Host, name: str, loader_finds_it: bool
) -> str | None:
    """Return the copy that cuda-pathfinder takes, unless it is the loader's.

    NVIDIA's cuda-pathfinder tries the wheels and conda before the loader, and a named toolkit after it.
    """
    wheel = catalog.wheel_of(name, max(catalog.majors(name), default=0))
    roots = ["CONDA_PREFIX"] if loader_finds_it else ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"]
    paths = [
        f"{host.env[root]}/{lib}/{name}" for root in roots if root in host.env for lib in ("lib64", "lib")
    ]
    return (wheel and interpreter.in_wheels([wheel[1]], name)) or next(filter(os.path.exists, paths), None)


HOOK = Hook(
    r"cupy(-cuda\w+)?",
    simulate,
    modules=("cupy", "cupy_backends", "cupyx"),
    blind_spot=BlindSpot("load", "the headers and maths libraries that it opens on demand are not judged"),
)
