"""Starts the programs and opens the modules of a build that has not run yet."""

import os
from collections.abc import Mapping
from dataclasses import replace

from .. import catalog
from ..formats.elf.binary import Binary
from ..inputs.binaries import is_ggml_backend
from ..inputs.model import DllTarget
from ..inputs.wheel import Wheel
from ..machine.files import Files
from ..platforms.windows.loader import DllProcess, Flags
from .dll_wheel import load_installed
from .outcome import Outcome
from .result import Simulation


def simulate_targets(simulation: Simulation, files: Files) -> None:
    targets, wheel = simulation.build.dll_targets, simulation.build.wheel
    binaries = {each.name: _planned(simulation, each) for each in targets}
    # Where the project keeps its own DLLs has nothing to do with CUDA, so they count as found.
    own = {os.path.basename(x.path).lower(): binaries[x.name] for x in targets if x.kind == "shared"}
    for binary in binaries.values():
        files.plan(binary)
    needed = {name.lower() for each in targets for name in each.needed}
    for target in (each for each in targets if os.path.basename(each.path).lower() not in needed):
        binary = binaries[target.name]
        if wheel and target.kind != "program":
            installed = replace(binary, path=os.path.join(wheel.site, os.path.basename(binary.path)))
            outcome = load_installed(simulation, files, wheel, installed, (), own)
        elif wheel:
            outcome = replace(_load(simulation, files, target, binary, own), optional=True)
        else:
            outcome = _load(simulation, files, target, binary, own)
        simulation.outcomes.append(replace(outcome, doubt=target.doubt or outcome.doubt))


def _planned(simulation: Simulation, target: DllTarget) -> Binary:
    copies = ((name, simulation.disk.read(path)) for name, path in target.linked_against)
    return Binary(
        target.path,
        simulation.machine.arch,
        is_program=target.kind == "program",
        needed=target.needed,
        target=target.name,
        linked_against={name: each for name, each in copies if isinstance(each, Binary)},
    )


def _load(
    simulation: Simulation, files: Files, target: DllTarget, binary: Binary, own: Mapping[str, Binary]
) -> Outcome:
    machine, directory = simulation.machine, os.path.dirname(binary.path)
    if binary.is_program:
        return Outcome("load", DllProcess(machine, files, binary, own).started)
    if binary.path.lower().endswith(".pyd"):
        # The code that imports it is unknown, so assume that it adds any directory that could help.
        unknown = Wheel(site=directory, preloads=True)
        return replace(load_installed(simulation, files, unknown, binary, (), own), stage="load")
    opener = DllProcess(machine, files, Binary(os.path.join(directory, "program.exe"), binary.arch), own)
    outcome = Outcome("load", opener.dlopen(binary, flags=Flags.NONE))
    is_sure = target.kind == "module" or is_ggml_backend(binary.path)
    lacks_cuda = any(catalog.is_cuda_library(each.name) for each in outcome.resolution.failed)
    if lacks_cuda and not is_sure:
        return replace(outcome, doubt="the program that links it may have those DLLs in its directory")
    return outcome
