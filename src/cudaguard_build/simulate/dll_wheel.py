"""Loads a wheel's DLLs and modules as they will be installed in site-packages."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .. import catalog
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..formats.cuda import involves_cuda, needs_torch
from ..formats.elf.binary import Binary
from ..inputs.wheel import Wheel, major_of
from ..machine.files import Files
from ..machine.machine import Machine
from ..machine.trace import Resolution
from ..platforms.windows.loader import DllProcess, Flags
from ..platforms.windows.toolkits import dll_dirs
from .outcome import Outcome
from .result import Simulation


def simulate_wheel_file(simulation: Simulation, files: Files, wheel: Wheel) -> None:
    read = ((place, simulation.disk.read(source)) for place, source in wheel.files)
    members = {os.path.normpath(place): each for place, each in read if isinstance(each, Binary)}
    placed = [replace(x, path=place) for place, x in members.items() if x.arch == simulation.machine.arch]
    for binary in placed:
        files.plan(binary)
    with_cuda = {place for place, binary in members.items() if involves_cuda(binary)}
    needed = {name.lower() for each in placed for name in each.needed}
    directories = list(dict.fromkeys(os.path.dirname(each.path) for each in placed))
    python = simulation.input.python
    wheel = replace(wheel, interpreter=python.program if python else None)
    try:
        roots = (each for each in placed if each.title.lower() not in needed)
        outcomes = [load_installed(simulation, files, wheel, root, directories, {}) for root in roots]
    except CannotCheck as reason:
        simulation.skipped.append(Item("install", "file", wheel.name, str(reason)))
        return
    simulation.outcomes += [x for x in outcomes if any(y.path in with_cuda for y in x.resolution.binaries())]


def load_installed(
    simulation: Simulation,
    files: Files,
    wheel: Wheel,
    root: Binary,
    directories: Sequence[str],
    assumed: Mapping[str, Binary],
) -> Outcome:
    """Open one file of a wheel as its package would. `directories` hold the wheel's own DLLs."""
    machine, is_module = simulation.machine, root.path.lower().endswith(".pyd")
    is_helped = wheel.preloads or not is_module  # something has to open a plain DLL
    by_path = root.is_program or (wheel.searches_path and not is_module)

    def load(stand_ins: Mapping[str, Binary]) -> Resolution:
        if root.is_program:
            return DllProcess(machine, files, root, stand_ins).started
        if wheel.interpreter:
            process = start_python(machine, files, wheel.interpreter)
        else:
            process = DllProcess(machine, files, Binary(os.path.join(wheel.site, "python.exe"), root.arch))
        process.assumed = stand_ins
        if by_path:
            process.path = (*directories, *process.path)
        elif is_helped:
            toolkit = dll_dirs(machine, machine.env["CUDA_PATH"]) if machine.env.get("CUDA_PATH") else ()
            process.added = (*directories, *toolkit, *machine.program_dirs(), *process.added)
        return process.dlopen(root, flags=Flags.NONE if by_path else Flags.DLL_LOAD_DIR)

    stand_ins, is_declared = dict(assumed), False
    for search in (each for each in load(assumed).failed if not each.obstacle):
        name, supplier = search.name, wheel.supplier(search.name, major_of(search.requester))
        if needs_torch(search.requester) or (is_helped and supplier):
            source = supplier[0] if supplier else "torch"
            reason = f"{name} may come from {source}, which the package's Python code may load first"
            if catalog.is_cuda_library(name):
                simulation.skipped.append(Item("install", "build", "", reason, Weight.MINOR))
        elif catalog.is_cuda_library(name):
            is_declared |= bool(supplier)
            continue
        stand_ins[name.lower()] = Binary(name, root.arch, target=name)  # Python's, or another package's
    doubt = "a declared dependency provides it, so it works if that is loaded first" if is_declared else None
    if is_helped and not by_path:
        doubt = "the package's Python code may load it first or add its directory to the search path"
    return Outcome("install", load(stand_ins), doubt=doubt)


def start_python(machine: Machine, files: Files, path: str) -> DllProcess:
    program = files.open(path)
    if not isinstance(program, Binary):
        raise CannotCheck(f"{path} cannot be read as a Windows program")
    if program.arch == "x86":
        raise CannotCheck(f"{path} is a 32-bit Python, but the CUDA DLLs are 64-bit")
    process, home = DllProcess(machine, files, program), os.path.dirname(program.path)
    if machine.fs.is_dir(f"{home}/conda-meta"):  # conda patches its Python to do so
        process.add_dll_directory(f"{home}/Library/bin")
    process.has_default_dirs = "\\windowsapps\\" in home.lower()  # the Store's Python ignores PATH
    return process
