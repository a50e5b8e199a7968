"""Check that the ptxas which Triton runs supports each GPU."""

from collections.abc import Iterator

from .. import catalog
from ..edits import Remedy, SetVariable
from ..machine.versions import dotted
from ..report import Evidence, Finding
from ..simulate.gpu_code import gpu_code
from ..simulate.hooks.triton import is_wanted
from ..simulate.imports import Imports
from ..simulate.outcome import Effect
from ..simulate.problem import Problem
from ..simulate.ptxas import Ptxas, TritonAssembler
from ..simulate.result import Simulation

CODE = "triton-ptxas"
EXPLANATION = """\
The ptxas that Triton runs does not support this machine's GPU or a `target-arch` GPU.

Triton needs no nvcc. It assembles each kernel with its own copy of ptxas, or with the one that
`TRITON_PTXAS_PATH` names. Releases with a second ptxas for Blackwell and later GPUs read
`TRITON_PTXAS_BLACKWELL_PATH` for those. Triton up to 3.4 also rejects a ptxas from CUDA 13.

This is a warning, because Triton still imports. With `expect-cuda` it is an error, unless Triton was
installed just as a dependency of torch, or another of this machine's GPUs works.

The fix unsets the variable, or points it at a suitable ptxas on this machine. Otherwise, upgrade Triton
together with the torch that pins it.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    triton, imports = simulation.triton, simulation.imports
    changed = {each.name for each in simulation.machine.package_changes}
    if not (triton and imports) or changed & {"torch", "triton"}:  # another Triton cannot be read yet
        return
    assembler, gpus = triton.assembler, dict.fromkeys(simulation.gpus() or ())
    chosen = {gpu: ptxas for gpu in gpus if (ptxas := assembler.chosen(gpu))}
    failing = {gpu: x for gpu, x in chosen.items() if not (x.knows(gpu) and assembler.accepts(x))}
    # Where torch lacks the GPU too, replacing it brings another Triton.
    for torch in (each for each in gpu_code(simulation) if each.name == "torch") if failing else ():
        failing = {gpu: x for gpu, x in failing.items() if torch.runs_on(gpu) or assembler.override(gpu)}
    is_total = bool(simulation.settings.target_arch) or len(failing) == len(gpus)
    for ptxas in dict.fromkeys(failing.values()):
        own = [gpu for gpu in failing if failing[gpu] == ptxas]
        yield _problem(simulation, imports, assembler, ptxas, own, is_total)


def _problem(
    simulation: Simulation,
    imports: Imports,
    assembler: TritonAssembler,
    ptxas: Ptxas,
    gpus: list[int],
    is_total: bool,
) -> Problem:
    gpu, release = gpus[0], f"CUDA {dotted(ptxas.release)}"
    source = f"set by {assembler.variable(gpu)}" if assembler.override(gpu) else "bundled with Triton"
    evidence = [Evidence("ptxas", f"{ptxas.path} ({source})")]
    if assembler.accepts(ptxas):
        cause = f"its ptxas, from {release}, does not support GPU architecture {gpu}"
        symptom = f"Value 'sm_{gpu}{'a' if gpu >= 90 else ''}' is not defined for option 'gpu-name'"
        if not catalog.dropped_in(gpu) and (added := catalog.added_in(gpu, "")):
            evidence.append(Evidence(f"sm_{gpu}", f"requires CUDA {added} or later"))
    else:
        cause, symptom = f"it rejects a ptxas from {release}", "Triton only support CUDA 10.0 or higher"
    inductors = assembler.of_inductor(gpu)
    if is_rescued := bool(inductors and inductors.knows(gpu)):
        evidence.append(Evidence("but", "torch.compile uses torch's own ptxas, which supports it"))
    effect = Effect.NO_GPU if is_total and is_wanted(imports.packages) and not is_rescued else Effect.PARTLY
    found = Finding(
        CODE,
        "error",
        "run",
        f"Triton {'will' if is_total and not is_rescued else 'may'} fail to compile kernels: {cause}",
        tuple(evidence),
        symptom=symptom if assembler.can_target(gpu) or not assembler.accepts(ptxas) else None,
        alternatives=("install a Triton release that supports this GPU, with the torch that pins it",),
        packages=tuple(name for name in ("triton", "pytorch-triton") if name in imports.packages),
    )
    return Problem(found, tuple(_remedies(simulation, assembler, gpus)), len(gpus), effect=effect)


def _remedies(simulation: Simulation, assembler: TritonAssembler, gpus: list[int]) -> Iterator[Remedy]:
    variable = assembler.variable(gpus[0])
    if "-" in variable or not all(map(assembler.can_target, gpus)):  # a shell cannot set such a name
        return
    if assembler.override(gpus[0]):
        yield (SetVariable(variable, None),)
    for other in assembler.others(simulation.input.toolkits):
        if all(map(other.knows, gpus)) and simulation.driver_runs(other.release[0]):
            yield (SetVariable(variable, other.path),)
