"""Report trial compile failures that no other check explains."""

import os
import re
from collections.abc import Iterator

from ..credentials import quotation
from ..edits import Remedy, SetVariable
from ..machine.compiler_variables import has_unusable_tmpdir
from ..machine.machine import Machine
from ..machine.nvcc_probe import NvccProbe
from ..machine.toolkits import toolkit_at
from ..machine.versions import numbers
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.trial_result import CompileFailure
from . import arch_unsupported, glibc_clash, host_compiler, mixed_majors, parts_mismatch, toolkit_incomplete
from .helpers.culprits import short, trace
from .helpers.evidence import listed
from .helpers.new_toolkit import new_toolkit
from .helpers.nvcc import first_error, problem, release, switch_to, switches
from .helpers.severity import severity_of

CODE = "compile-failed"
EXPLANATION = """\
A CUDA compile command fails for a reason outside the project's code.

cudaguard runs the real command in a temporary directory, and reports failures that also occur with a trivial
source or a lone toolkit or system header. It retries without each flag, include directory, launcher and
compiler environment variable to find the cause and where it is set.

An error in the project's own code is only a note, unless that source compiles for a newer GPU architecture or
with another installed toolkit.

The fix removes the cause, or selects another installed toolkit with which the command works.
"""
_EXPLAINED = (glibc_clash.ERROR_PATTERN, host_compiler.ERROR_PATTERN, parts_mismatch.ERROR_PATTERN)
_ARCHITECTURE_ERROR = re.compile(r"(?i)gpu architecture|gpu-(architecture|code)|CUDA versions between")


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (probe := simulation.nvcc_probe):
        return
    yield from _check_project_code(simulation)
    if probe.compile_error and (probe.is_detached or any(toolkit_incomplete.find(simulation))):
        return
    yield from _check_torch_header(simulation, probe)
    trial = simulation.trial
    failures = [each for each in trial.compile_failures if not each.missing_header] if trial else []
    if probe.compile_error and not any(each.culprit for each in failures):
        yield from _check_empty_kernel(simulation, probe, probe.compile_error)
    else:
        unexplained = (each for each in failures if not _has_a_known_cause(simulation, each))
        yield from (_build_problem(simulation, probe, each) for each in unexplained)


def _check_torch_header(simulation: Simulation, probe: NvccProbe) -> Iterator[Problem]:
    torch, toolkit = probe.nvcc_config.torch, probe.toolkit
    if not (torch and toolkit and probe.torch_header_error) or any(parts_mismatch.find(simulation)):
        return
    is_for_standard = torch.is_own_standard and "C++" in probe.torch_header_error
    is_torchs_release = numbers(torch.cuda) == toolkit.version
    downloads = [] if is_torchs_release or is_for_standard else new_toolkit(simulation)
    yield problem(
        simulation,
        CODE,
        f"the headers of torch {torch.version} do not compile: {first_error(probe.torch_header_error)}",
        [Evidence("cause", f"setup.py passes {torch.standard}")] if is_for_standard else [],
        remedies=[*switches(simulation, probe), *downloads],
        alternatives=[f"remove {torch.standard} from setup.py, or use an older torch"]
        if is_for_standard
        else [],
        is_doubtful=True,  # setup.py may give these sources other flags
    )


def _check_project_code(simulation: Simulation) -> Iterator[Problem]:
    """Yield a note for a project source that failed the trial build, so that it is not silently ignored."""
    if errors := simulation.trial and simulation.trial.own_errors:
        source, error = next(iter(errors.items()))
        message = f"{short(source, simulation)} did not compile in the trial build: {error}"
        way = "if the project was written for another CUDA release, use a toolkit that it supports"
        yield Problem(Finding(CODE, "note", "compile", message, alternatives=(way,), predicts_failure=True))


def _check_empty_kernel(simulation: Simulation, probe: NvccProbe, output: str) -> Iterator[Problem]:
    machine, error = simulation.machine, first_error(output)
    if has_unusable_tmpdir(machine) and machine.env["TMPDIR"] in output:
        message = f"nvcc cannot write its temporary files: {_describe_tmpdir(machine)}"
        yield problem(simulation, CODE, message, remedies=[(SetVariable("TMPDIR", None),)], symptom=error)
    elif not (any(each.search(output) for each in _EXPLAINED) or _is_architecture_error(simulation, output)):
        message = f"nvcc cannot compile an empty kernel: {error}"
        yield problem(simulation, CODE, message, remedies=switches(simulation, probe))


def _describe_tmpdir(machine: Machine) -> str:
    path = machine.env["TMPDIR"]
    return f"TMPDIR is {path}, which {'is not writable' if machine.fs.is_dir(path) else 'does not exist'}"


def _is_architecture_error(simulation: Simulation, output: str) -> bool:
    return bool(_ARCHITECTURE_ERROR.search(output)) and any(arch_unsupported.find(simulation))


def _has_a_known_cause(simulation: Simulation, failure: CompileFailure) -> bool:
    if _is_architecture_error(simulation, failure.output):
        return True
    if failure.culprit and failure.culprit.kind in ("flag", "launcher"):
        return False
    others = (*mixed_majors.find(simulation), *parts_mismatch.find(simulation))
    is_mixed = any(severity_of(each, simulation) == "error" for each in others)
    is_general = not (failure.doubt or failure.culprit)  # the other checks see only such failures
    return is_mixed or (is_general and any(pattern.search(failure.output) for pattern in _EXPLAINED))


def _build_problem(simulation: Simulation, probe: NvccProbe, failure: CompileFailure) -> Problem:
    culprit, owner, source = failure.culprit, failure.command.owner, failure.source
    evidence = [Evidence("source", short(source, simulation))] if os.path.isabs(source) else []
    remedies: list[Remedy] = []
    subject = f"<{failure.header}> does not compile" if failure.header else "the command fails"
    cause, ways = f"{subject}, even without the project's code", []
    if lowest := failure.lowest_architecture:
        cause = f"its code needs GPU architecture {lowest} or newer, but is built for an older one"
        older = [arch for arch, _ in probe.nvcc_config.architectures if arch.number < lowest]
        evidence += [Evidence("built for", listed(sorted({each.name for each in older})))] if older else []
        if older and (where := arch_unsupported.places_of(simulation, probe.nvcc_config, older, [owner])):
            evidence.append(Evidence("set in", listed(where)))
        remedies = arch_unsupported.other_architectures(simulation, probe, (), lowest)
        ways = [f"build only for architecture {lowest} or newer"]
    elif (toolkit := failure.working_toolkit) and probe.toolkit:
        cause = f"its code fails with {release(probe.toolkit)} but compiles with {release(toolkit)}"
        remedies = [switch_to(simulation.machine, toolkit, probe.nvcc_config)]
        ways = [f"build with {toolkit.nvcc}"]
    elif culprit:
        places, remedies = trace(simulation, culprit, owner)
        evidence += places
        cause = f"{subject} with the {culprit.kind} {quotation(culprit.name, 200)}"
        ways = [f"remove or change that {culprit.kind}"]
        if culprit.name == "TMPDIR":
            cause = _describe_tmpdir(simulation.machine)
    other_toolkits = list(switches(simulation, probe))
    if found := _other_toolkit(simulation):  # the project may have chosen its flags for that release
        evidence.append(found)
        remedies = [*other_toolkits, *remedies]
    elif not culprit or culprit.kind in ("flag", "include option"):
        remedies += other_toolkits
    return problem(
        simulation,
        CODE,
        f"{owner} {'may' if failure.doubt else 'will'} not compile: {cause}",
        [*evidence, *([Evidence("but", failure.doubt)] if failure.doubt else [])],
        remedies=remedies,
        alternatives=ways,
        symptom=first_error(failure.output),
        is_doubtful=bool(failure.doubt),
    )


def _other_toolkit(simulation: Simulation) -> Evidence | None:
    """Return the toolkit that find_package(CUDAToolkit) found, if its release differs from nvcc's."""
    origins, nvcc = simulation.build.origins, simulation.build.compiler
    binaries = origins and origins.directory.value("CUDAToolkit_BIN_DIR")
    found = toolkit_at(simulation.machine, os.path.dirname(binaries)) if binaries else None
    if not (found and nvcc and found.version and found.version != nvcc.version):
        return None
    return Evidence("CMake found", f"{found.root} ({release(found)}), which is not this nvcc's toolkit")
