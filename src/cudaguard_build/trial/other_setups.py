"""Retries a failing source with a newer GPU architecture, and with the other installed toolkits.

An error that one of these resolves is caused by the setup, although it is reported in the project's code.
"""

import os
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace

from ..architectures import without_architectures
from ..machine.compiler_arguments import host_compiler_in
from ..machine.nvcc_architectures import built_architectures
from ..simulate.result import Simulation
from ..simulate.trial_result import CompileFailure, Inconclusive
from .arguments import as_options
from .compiler import Compiler, Source, is_nvcc, options_of

_MAX_TOOLKITS = 3


def with_working_setup(
    simulation: Simulation, compiler: Compiler, failure: CompileFailure
) -> CompileFailure | None:
    """Return the failure with the architecture or the toolkit under which its source compiles, if any."""
    with suppress(Inconclusive):
        if is_nvcc(failure.command):
            found = _with_architecture(simulation, compiler, failure)
            return found or _with_toolkit(simulation, compiler, failure)
    return None


def _with_architecture(
    simulation: Simulation, compiler: Compiler, failure: CompileFailure
) -> CompileFailure | None:
    command, machine, probe = failure.command, simulation.machine, simulation.nvcc_probe
    flags = [word for option in options_of(command, machine) for word in option]
    built = built_architectures(machine, command.compiler, host_compiler_in(flags), flags)
    if not (built and probe):
        return None
    oldest, others = min(built).number, as_options(without_architectures(flags))

    def compiles_for(number: int) -> bool:
        options = [*others, (f"-arch=sm_{number}",)]
        return not compiler.compile(command, Source(failure.source), options=options).error

    newer = [each for each in probe.supported if each > oldest]
    if not newer or not compiles_for(newer[-1]) or (max(built).number > oldest and compiles_for(oldest)):
        return None
    return replace(failure, lowest_architecture=newer[bisect_left(newer, True, key=compiles_for)])


def _with_toolkit(
    simulation: Simulation, compiler: Compiler, failure: CompileFailure
) -> CompileFailure | None:
    own = simulation.build.compiler
    by_release = {x.version: x for x in reversed(simulation.input.toolkits) if os.path.exists(x.nvcc)}
    releases = sorted(each for each in by_release if each and own and each != own.version)
    for toolkit in (by_release[each] for each in releases[::-1][:_MAX_TOOLKITS]):
        command = failure.command.with_headers_of(simulation.machine, toolkit.root)
        if not compiler.compile(replace(command, compiler=toolkit.nvcc), Source(failure.source)).error:
            return replace(failure, working_toolkit=toolkit)
    return None
