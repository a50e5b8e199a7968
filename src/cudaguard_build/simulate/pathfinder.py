"""Where NVIDIA's cuda-pathfinder finds a library or the headers. It takes the newest major in each place."""

import os
from collections.abc import Iterator

from .. import catalog
from ..machine.machine import Machine
from .interpreter import Interpreter
from .outcome import Outcome

MAJORS = (13, 12)
NEEDS = {
    "cublas": ("cublasLt",),
    "cusparse": ("nvJitLink",),
    "cusolver": ("nvJitLink", "cusparse", "cublas"),
}


def load(interpreter: Interpreter, machine: Machine, stem: str, major: int) -> Outcome:
    """Load a library from the wheels, conda, the loader's places or a named toolkit, in that order.

    Where there is none, the outcome is the loader's search for that of `major`.
    """
    for need in NEEDS.get(stem, ()):
        load(interpreter, machine, need, major)
    program = interpreter.process.started.root
    names = {each: catalog.soname(stem, each) or "" for each in (*MAJORS, major)}
    wheels = ((catalog.wheel_of(name, each), name) for each, name in names.items())
    paths = [interpreter.in_wheels([wheel[1]], name) for wheel, name in wheels if wheel]
    paths += _under(interpreter, machine.env.get("CONDA_PREFIX"), names)
    searches = (interpreter.process.find(name, program) for name in names.values())
    paths += (search.found.path for search in searches if search.found)
    paths += _under(interpreter, named_toolkit(machine), names)
    path = next(filter(None, paths), None)
    return interpreter.open(path, share=True) if path else interpreter.open_by_name(names[major], program)


def header_dirs(interpreter: Interpreter, machine: Machine) -> Iterator[str]:
    """Yield where it looks for the runtime's headers; last beside the cudart that the loader finds."""
    for site in interpreter.python.path:
        yield from (f"{site}/nvidia/{directory}/include" for directory in ("cu13", "cuda_runtime"))
    if conda := machine.env.get("CONDA_PREFIX"):
        yield from (f"{conda}/targets/{name}-linux/include" for name in (os.uname().machine, "sbsa"))
    if root := named_toolkit(machine):
        yield f"{root}/include"
    for major in MAJORS:
        if cudart := interpreter.process.find(
            f"libcudart.so.{major}", interpreter.process.started.root
        ).found:
            yield os.path.normpath(f"{os.path.realpath(cudart.path)}/../../include")


def named_toolkit(machine: Machine) -> str | None:
    return machine.env.get("CUDA_PATH") or machine.env.get("CUDA_HOME")


def _under(interpreter: Interpreter, root: str | None, names: dict[int, str]) -> list[str]:
    paths = (f"{root}/{lib}/{name}" for lib in ("lib64", "lib") for name in names.values() if root)
    return list(filter(interpreter.files.open, paths))
