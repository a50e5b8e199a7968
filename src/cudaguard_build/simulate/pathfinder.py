"""Where NVIDIA's cuda-pathfinder finds a library or the headers. It takes the newest major in each place."""

import os
from collections.abc import Iterator

from ..machine.machine import Machine
from .interpreter import Interpreter
from .outcome import Outcome

_MAJORS = (13, 12)
_NEEDS = {
    "cublas": ("cublasLt",),
    "cusparse": ("nvJitLink",),
    "cusolver": ("nvJitLink", "cusparse", "cublas"),
}


def load(run: Interpreter, stem: str, major: int) -> Outcome:
    """Load a library from the wheels, conda, the loader's search path or a named toolkit, in that order.

    Where there is none, the outcome is the loader's search for that of `major`.
    """
    for need in _NEEDS.get(stem, ()):
        load(run, need, major)
    machine, program = run.machine, run.process.started.root
    names = [machine.platform.library_name(stem, each) for each in (*_MAJORS, major)]
    if run.dlls and (loaded := next(filter(run.dlls.has_loaded, names), None)):
        return run.open_by_name(loaded, program)

    def under(root: str | None) -> list[str]:
        directories = machine.platform.runtime_dirs(machine, root) if root else ()
        return list(filter(run.files.open, (os.path.join(x, name) for x in directories for name in names)))

    conda = machine.env.get("CONDA_PREFIX")
    paths = [x for name in names for x in run.in_any_wheel(name)]
    paths += under(f"{conda}/Library" if conda and run.dlls else conda)
    for search in (run.process.find(name, program) for name in names if not paths):
        if search.found and run.dlls:
            return run.open_by_name(search.name, program)
        if search.found:
            return run.open(search.found.path, share=True)
    paths += under(_named_toolkit(machine))
    return run.open(paths[0], share=True) if paths else run.open_by_name(names[-1], program)


def header_dirs(interpreter: Interpreter) -> Iterator[str]:
    """Yield where it looks for the runtime's headers; last beside the cudart that the loader finds."""
    machine, process = interpreter.machine, interpreter.process
    for site in interpreter.python.path:
        yield from (f"{site}/nvidia/{directory}/include" for directory in ("cu13", "cuda_runtime"))
    if conda := machine.env.get("CONDA_PREFIX"):
        yield from (f"{conda}/targets/{name}-linux/include" for name in (machine.arch, "sbsa"))
    if root := _named_toolkit(machine):
        yield f"{root}/include"
    for major in _MAJORS:
        if cudart := process.find(f"libcudart.so.{major}", process.started.root).found:
            yield os.path.normpath(f"{machine.fs.resolve(cudart.path)}/../../include")


def _named_toolkit(machine: Machine) -> str | None:
    return machine.env.get("CUDA_PATH") or machine.env.get("CUDA_HOME")
