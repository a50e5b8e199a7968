"""What JAX, CuPy, bitsandbytes and llama-cpp-python load, at import and on first use."""

import glob
import os
import re
from collections.abc import Iterator

from ... import catalog
from ...elf.binary import Binary
from ...host import Host, read_text
from ...python_env.extensions import Extension
from ...python_env.requirements import requirements_under_any_extra
from ..interpreter import Interpreter
from .torch import Torch

_JAX_PRELOAD = re.compile(r'^\s+_load\("(\w+)", \[(.*?)\]', re.MULTILINE)
_JAX_OPENS = ("cudart", "cublas", "cusparse", "cufft", "cusolver")


def simulate_jax(start: Interpreter) -> Iterator[Interpreter]:
    """The import itself loads no CUDA: the plugin does, when JAX first looks for devices."""
    python = start.python
    for name, package in python.packages.items():
        match = re.fullmatch(r"jax-cuda(\d+)-plugin", name)
        folder = match and python.locate(f"jax_plugins/xla_cuda{match[1]}")
        plugin = folder and start.files.open(f"{folder}/xla_cuda_plugin.so")
        if not match or not isinstance(plugin, Binary):
            continue
        interpreter = start.then("JAX on the GPU", name)
        for module, names in _JAX_PRELOAD.findall(read_text(f"{folder}/__init__.py")):
            for library in re.findall(r'"(.*?)"', names):
                if path := interpreter.in_wheels([f"nvidia/{module}/lib"], library):
                    interpreter.open(path)  # JAX ignores a failure here
        sonames = [catalog.soname(stem, int(match[1])) for stem in _JAX_OPENS]
        for requirement in requirements_under_any_extra(python, package):
            if requirement.name.startswith("nvidia-cudnn") and (
                floor := re.search(r"[>=]=(\d+)", requirement.specifier)
            ):
                sonames.append(f"libcudnn.so.{floor[1]}")
        for soname in dict.fromkeys(filter(None, sonames)):
            interpreter.on_first_use(interpreter.outcome(interpreter.process.dlopen_name(soname, plugin)))
        yield interpreter


def simulate_cupy(start: Interpreter, host: Host, extensions: list[Extension]) -> Iterator[Interpreter]:
    """Its bindings to cuBLAS, NCCL and the rest are imported on demand, so only its core counts."""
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
    """NVIDIA's cuda-pathfinder tries the wheels and conda before the loader, and a named toolkit after it."""
    wheel = catalog.wheel_of(name, max(catalog.majors(name), default=0))
    roots = ["CONDA_PREFIX"] if loader_finds_it else ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"]
    paths = [
        f"{host.env[root]}/{lib}/{name}" for root in roots if root in host.env for lib in ("lib64", "lib")
    ]
    return (wheel and interpreter.in_wheels([wheel[1]], name)) or next(filter(os.path.exists, paths), None)


def simulate_bitsandbytes(after_torch: Interpreter, host: Host, torch: Torch) -> Iterator[Interpreter]:
    """It opens the library that was built for torch's CUDA, and on a failure only logs it."""
    code = after_torch.python.locate("bitsandbytes/cextension.py")
    if not code or not torch.cuda:
        return
    prefix = f"{os.path.dirname(code)}/libbitsandbytes_cuda"
    wanted = host.env.get("BNB_CUDA_VERSION") or torch.cuda.replace(".", "")
    if "BNB_CUDA_VERSION" not in host.env and "def _find_cuda_libs" in read_text(code):
        shipped = sorted(
            path[len(prefix) : -3] for path in glob.glob(f"{glob.escape(prefix)}{wanted[:2]}[0-9].so")
        )
        wanted = max((each for each in shipped if each <= wanted), default=next(iter(shipped), wanted))
    interpreter = after_torch.then("bitsandbytes on the GPU", "bitsandbytes")
    interpreter.on_first_use(interpreter.open(f"{prefix}{wanted}.so"))
    yield interpreter


def simulate_llama_cpp(start: Interpreter, host: Host) -> Iterator[Interpreter]:
    code = start.python.locate("llama_cpp/llama_cpp.py")
    if code:
        folder = os.path.dirname(code)
        paths = [f"{folder}/lib/libllama.so", f"{folder}/libllama.so"]
        if override := host.env.get("LLAMA_CPP_LIB_PATH"):
            paths = [host.absolute(f"{override}/libllama.so")]
        interpreter = start.then("import llama_cpp", "llama-cpp-python")
        interpreter.must_open(next(filter(os.path.exists, paths), paths[0]))
        yield interpreter
