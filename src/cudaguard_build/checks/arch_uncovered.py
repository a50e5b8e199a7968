"""Check that a build, file or package has code for each GPU."""

import os
from collections.abc import Iterator

from .. import catalog
from ..architectures import ORIN, GpuArch, as_cmake_list, from_nvcc_flags, misses_orin
from ..edits import SetArchitectures
from ..inputs.nvcc_from_env import with_nvcc_variables
from ..machine.gpus import is_order_guessed
from ..machine.nvcc_config import NvccConfig
from ..machine.versions import numbers
from ..report import Evidence, Finding, Severity
from ..simulate.gpu_code import GpuCode, gpu_code
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.essential_code import certain_failures
from .helpers.evidence import listed
from .helpers.nvcc import problem
from .helpers.torch_releases import release_notes, torch_by_hand, torch_for_this_machine

CODE = "arch-uncovered"
EXPLANATION = """\
A build, file or package has no code for this machine's GPU or a `target-arch` GPU.

Machine code runs on its own GPU generation, from its minor version upward. PTX also runs on newer GPUs,
except for the `a` and `f` variants. If neither matches, the first kernel fails with error 209.

This is an error for a `target-arch` GPU, or when a program or torch supports no local GPU. It is a warning
for libraries that may target other GPUs, files that only partly match, other packages, and builds that only
omit the local GPU.

The fix adds the architecture to the build, or installs the nearest torch release that supports it.
"""
_SYMPTOM = "no kernel image is available for execution on the device (error 209)"
_NOT_FOR_ORIN = "may not run on Jetson Orin (87), which runs code for 80 and 86 only from CUDA 13.2"


def find(simulation: Simulation) -> Iterator[Problem]:
    yield from _check_build(simulation)
    gpus = dict.fromkeys(simulation.gpus() or ()) if simulation.outcomes else {}
    codes = sorted(gpu_code(simulation), key=lambda each: each.name != "torch") if gpus else []
    uncovered = {gpu: [each for each in codes if not each.runs_on(gpu)] for gpu in gpus}
    certain = {gpu: certain_failures(simulation, codes, gpu) if uncovered[gpu] else set() for gpu in gpus}
    if certain and not simulation.settings.target_arch:  # a program needs only one of this machine's GPUs
        on_all = set() if is_order_guessed(simulation.machine) else set.intersection(*certain.values())
        certain = dict.fromkeys(gpus, on_all)
    for gpu, own in uncovered.items():
        if own:
            own.sort(key=lambda each: each not in certain[gpu])
            yield _code_problem(simulation, gpu, own, "error" if certain[gpu] else "warning")
        yield from _check_orin(simulation, gpu, codes)


def _check_orin(simulation: Simulation, gpu: int, codes: list[GpuCode]) -> Iterator[Problem]:
    """Yield a warning for code that is only for desktop GPUs. The rule is torch's, and was not measured."""
    imports = simulation.imports
    for code in codes if gpu == ORIN else ():
        stated = imports.built_for(code.name) if imports and code.is_package else None
        cuda = simulation.release_of(code.file) if code.file else numbers(stated or str(code.major or ""))
        if misses_orin(code.architectures, gpu, cuda):
            way = f"use a build of {code.name} for architecture {gpu}, such as one for JetPack"
            message = f"{code.name} {_NOT_FOR_ORIN}"
            yield Problem(Finding(CODE, "warning", "run", message, symptom=_SYMPTOM, alternatives=(way,)))


def _check_build(simulation: Simulation) -> Iterator[Problem]:
    config = simulation.nvcc_probe and simulation.nvcc_probe.nvcc_config
    if not config or not config.architectures or config.native:
        return
    architectures = tuple(dict.fromkeys(arch for arch, _ in config.architectures))
    if left_out := [gpu for gpu in simulation.gpus() or () if not any(x.runs_on(gpu) for x in architectures)]:
        built = as_cmake_list(architectures)
        yield problem(
            simulation,
            CODE,
            f"this build ({built}) has no code for GPU architecture {left_out[0]}",
            remedies=[(SetArchitectures((*architectures, *map(GpuArch, left_out))),)],
            symptom=_SYMPTOM,
            severity="error" if _must_cover(simulation, config) else "warning",
        )
    toolkit = simulation.nvcc_probe and simulation.nvcc_probe.toolkit
    if ORIN in (simulation.gpus() or ()) and misses_orin(
        architectures, ORIN, (toolkit and toolkit.version) or ()
    ):
        remedy = (SetArchitectures((*architectures, GpuArch(ORIN))),)
        message = f"this build ({as_cmake_list(architectures)}) {_NOT_FOR_ORIN}"
        yield problem(simulation, CODE, message, remedies=[remedy], symptom=_SYMPTOM, severity="warning")


def _must_cover(simulation: Simulation, config: NvccConfig) -> bool:
    """Return whether `target-arch` is set and every architecture of the default build is known."""
    owners = {owner for _, owner in config.architectures}
    added = " ".join(with_nvcc_variables(simulation.machine))
    is_known = owners.issuperset(config.targets) and not any(from_nvcc_flags(added))
    return bool(simulation.settings.target_arch) and is_known and not owners <= config.optional


def _code_problem(simulation: Simulation, gpu: int, codes: list[GpuCode], severity: Severity) -> Problem:
    names, first = [each.name for each in codes], codes[0]
    evidence = [
        Evidence(
            "file" if len(codes) == 1 and "/" in each.name else each.name,
            f"has code for {' '.join(map(str, each.architectures))}"
            if each.paths
            else f"is built for CUDA {each.major}",
        )
        for each in codes[:3]
    ]
    dropped, added = catalog.dropped_in(gpu), catalog.added_in(gpu, "")
    release = ""
    if dropped:
        release = f"CUDA {int(dropped.partition('.')[0]) - 1}"
        evidence.append(Evidence(f"sm_{gpu}", f"requires {release} (dropped in {dropped})"))
    elif added and (first.major or 0) <= int(added.partition(".")[0]):  # a later major supports it already
        release = f"CUDA {added} or later"
        evidence.append(Evidence(f"sm_{gpu}", f"requires {release}"))
    with_release = f" with {release}" if release else ""
    name = os.path.basename(first.name) or first.name
    way = (
        f"install a build of {name} for architecture {gpu}{with_release}"
        if first.is_package or first.name.endswith(".whl")
        else f"rebuild {name}{with_release}, using -arch=sm_{gpu} or {gpu} in CMAKE_CUDA_ARCHITECTURES"
    )
    has_torch = "torch" in names
    evidence += release_notes(simulation.imports) if has_torch else ()
    found = Finding(
        CODE,
        severity,
        "run",
        f"{listed(names)} {'have' if len(names) > 1 else 'has'} no code for GPU architecture {gpu}",
        tuple(evidence),
        symptom=_SYMPTOM,
        alternatives=(has_torch and torch_by_hand(simulation)) or (way,),
        targets=tuple(names),
        packages=tuple(each.name for each in codes if each.is_package),
    )
    return Problem(found, torch_for_this_machine(simulation) if has_torch else (), len(codes))
