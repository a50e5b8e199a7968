"""Where NVIDIA's cuda-pathfinder finds a DLL. It takes the newest major in each place."""

import os

from ... import catalog
from ...machine.machine import Machine
from ...platforms.windows.toolkits import dll_dirs
from ..interpreter import Interpreter
from ..outcome import Outcome
from ..pathfinder import MAJORS, NEEDS, named_toolkit
from .interpreter import dlls_of


def load(run: Interpreter, machine: Machine, stem: str, major: int) -> Outcome:
    """Load a DLL from the wheels, conda, the loader's places or a named toolkit, in that order.

    Where there is none, the outcome is the loader's search for that of `major`.
    """
    for need in NEEDS.get(stem, ()):
        load(run, machine, need, major)
    process = dlls_of(run)
    program, wanted = process.started.root, catalog.dll_name(stem, major) or f"{stem}.dll"
    names = [*filter(None, (catalog.dll_name(stem, each) for each in MAJORS)), wanted]
    if loaded := next(filter(process.has_loaded, names), None):
        return run.open_by_name(loaded, program)

    def under(root: str | None) -> list[str]:
        directories = dll_dirs(root) if root else ()
        return list(filter(run.files.open, (os.path.join(x, name) for x in directories for name in names)))

    conda = machine.env.get("CONDA_PREFIX")
    if early := [
        *(x for name in names for x in run.in_any_wheel(name)),
        *under(conda and f"{conda}/Library"),
    ]:
        return run.open(early[0])
    if found := next((name for name in names if process.find(name, program).found), None):
        return run.open_by_name(found, program)
    late = under(named_toolkit(machine))
    return run.open(late[0]) if late else run.open_by_name(wanted, program)
