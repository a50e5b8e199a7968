"""The headers that a torch extension needs, and that its compiler will not find."""

import os
from collections.abc import Iterator

from ...edits import LinkToolkit, PrependPathEntry, Remedy
from ...machine.nvcc_config import TorchBuild
from ...machine.nvcc_probe import NvccProbe
from ...machine.toolkit import Toolkit
from ...machine.torch_trial import PYTHON_HEADER
from ...machine.versions import headers_version
from ...report import Evidence
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from .evidence import listed
from .install_command import how_to_install
from .new_toolkit import new_toolkit
from .nvcc import problem, release, switches


def extension_headers(simulation: Simulation, code: str) -> Iterator[Problem]:
    probe = simulation.nvcc_probe
    if not (probe and (torch := probe.nvcc_config.torch) and (toolkit := probe.toolkit)):
        return
    if probe.misses_cudart and toolkit.library("libcudart.so"):
        return  # torch has mistaken a wrapper's directory for the toolkit, which has its own finding
    certain, possible = (each.missing for each in probe.torch_headers)
    if PYTHON_HEADER in possible:
        yield problem(
            simulation,
            code,
            f"the extension {'will' if PYTHON_HEADER in certain else 'may'} not compile: Python.h not found",
            alternatives=["install this Python's development package, such as python3-dev"],
            symptom="Python.h: No such file or directory",
            is_doubtful=PYTHON_HEADER not in certain,
        )
    if missing := [each for each in possible if each != PYTHON_HEADER]:
        is_certain = not set(missing).isdisjoint(certain)
        yield _problem(simulation, code, probe, torch, toolkit, missing, is_certain)


def _problem(
    simulation: Simulation,
    code: str,
    probe: NvccProbe,
    torch: TorchBuild,
    toolkit: Toolkit,
    missing: list[str],
    is_certain: bool,
) -> Problem:
    machine = simulation.machine
    of_toolkit = [each for directory in toolkit.include_dirs for each in (directory, f"{directory}/cccl")]
    in_toolkit = _homes(simulation, of_toolkit, missing)
    absent = [each for each in missing if each not in in_toolkit]
    # torch's own dependencies have the headers of the math libraries. Another runtime's would be mixed in.
    wheels = machine.fs.glob(os.path.dirname(torch.directory), "nvidia/*/include")
    in_wheels = _homes(
        simulation, [x for x in wheels if headers_version(machine, x) in (None, toolkit.version)], absent
    )
    evidence = [Evidence("located in", f"{x}, where torch does not look") for x in [*in_toolkit.values()][:1]]
    evidence += (
        [Evidence("not found in", f"{toolkit.root} ({release(toolkit)}): {listed(absent)}")] if absent else []
    )
    if not is_certain:
        doubt = "setup.py may add a directory with these headers, or leave out the sources that need them"
        evidence.append(
            Evidence("but", doubt if torch.has_sources else "only extensions that include them fail")
        )
    remedies: list[Remedy] = []
    if directories := dict.fromkeys([*in_toolkit.values(), *in_wheels.values()]):
        remedies.append(tuple(PrependPathEntry("CPATH", each) for each in reversed(directories)))
    remedies += [(LinkToolkit(toolkit.nvcc),)] if in_toolkit else []
    subject = "the extension" if torch.has_sources else "torch's CUDA headers"
    verb = "will" if is_certain or not torch.has_sources else "may"
    return problem(
        simulation,
        code,
        f"{subject} {verb} not compile: {listed(missing)} not found",
        evidence,
        remedies=[*remedies, *switches(simulation, probe), *new_toolkit(simulation, missing)],
        alternatives=how_to_install(machine, toolkit, absent) if absent else (),
        symptom=f"{missing[0]}: No such file or directory",
        is_doubtful=not is_certain,
    )


def _homes(simulation: Simulation, directories: list[str], headers: list[str]) -> dict[str, str]:
    """Return the first directory that has each header, for those that any has."""
    exists = simulation.machine.fs.exists
    return {
        x: directory for x in headers for directory in reversed(directories) if exists(f"{directory}/{x}")
    }
