"""A build that calls nvcc and the compiler directly, as a Makefile does, and is known only by its output."""

import os
from collections.abc import Sequence

from ..architectures import GpuArch
from ..errors import CannotCheck
from ..machine.compiler_arguments import host_compiler_in
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig, Route
from ..machine.toolkits import ROOT_VARIABLES_OF_MAKEFILES, find_nvcc, toolkit_around
from .model import Build, CheckInput, Target
from .nvcc_from_env import with_nvcc_variables
from .reference_build import default_compiler


def plain_build(
    machine: Machine,
    *,
    start: Machine,
    named: Sequence[str],
    architectures: tuple[GpuArch, ...],
    components: tuple[str, ...],
    libraries: Sequence[str],
) -> CheckInput:
    """Return what such a build would do on `machine`, given what it was seen to ask for on `start`.

    `named` are the paths of nvcc in its output. `libraries` are those that its link did not find.
    """
    toolkits = tuple(toolkit_around(machine, each.nvcc) for each in find_nvcc(start))
    if libraries:
        directories = (f"-L{each}" for each in machine.entries("LIBRARY_PATH"))
        names = tuple(f"-l{each}" for each in libraries)
        program = Target(
            "the program",
            "program",
            "/(build directory)/program",
            None,
            "CXX",
            default_compiler(machine),
            machine.cwd,
            tuple(directories),
            names,
            frozenset(names),
        )
        return CheckInput(machine, Build(targets=(program,)), toolkits=toolkits)
    flags = with_nvcc_variables(machine)
    config = NvccConfig(
        _nvcc(machine, start, named, [each.nvcc for each in toolkits]),
        host_compiler=host_compiler_in(flags) or machine.env.get("NVCC_CCBIN"),
        architectures=tuple((arch, "the build's own flags") for arch in architectures),
        components=components,
        compiles=not architectures,
        routes=frozenset([Route.COMMAND]),
    )
    return CheckInput(machine, toolkits=toolkits, nvcc_config=config)


def _nvcc(machine: Machine, start: Machine, named: Sequence[str], known: Sequence[str]) -> str | None:
    """Return the nvcc of such a build. One that only the output names is never run."""
    for path in named:
        for variable in ROOT_VARIABLES_OF_MAKEFILES:
            if path == os.path.normpath(f"{start.env.get(variable)}/bin/nvcc"):
                return f"{machine.env[variable]}/bin/nvcc"
        if os.path.realpath(path) in map(os.path.realpath, known):
            return path
    if named:
        raise CannotCheck(f"{named[0]} is not in any location that cudaguard searches for toolkits")
    return machine.which("nvcc")
