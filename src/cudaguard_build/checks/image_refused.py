"""Check that NVIDIA's container runtime will accept an image's variables."""

from collections.abc import Iterator

from .. import catalog
from ..edits import SetVariable
from ..images import capabilities
from ..images.requirements import InvalidTerm, Requirement, lowest_branch, requirements, verdicts
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "image-refused"
EXPLANATION = """\
NVIDIA's container runtime will refuse to start an image on the target host.

Every `NVIDIA_REQUIRE_*` variable of the image must hold. Spaces in it mean "or", and commas mean "and".
NVIDIA's base images require a driver at least as new as their CUDA release, except for certain GPU brands on
older driver branches. `CUDA_VERSION` without `NVIDIA_REQUIRE_CUDA` implies such a requirement too.

This is a warning if the result depends on what `target-driver` and `target-arch` leave open, such as the
brand. Name the GPU, as in `--target-arch "RTX 4090"`, to settle that. The runtime also refuses an unknown
word in `NVIDIA_DRIVER_CAPABILITIES`.

Use a host with a newer driver, or a base image with an older CUDA release.
"""
_SHOWN_CHOICES = 3


def find(simulation: Simulation) -> Iterator[Problem]:
    if not simulation.input.container:
        return
    env = simulation.machine.env
    yield from filter(None, (_check_requirement(simulation, each) for each in requirements(env)))
    asked = capabilities.requested(env)
    if unknown := [each for each in asked if each not in capabilities.LIBRARIES]:
        finding = Finding(
            CODE,
            "error",
            "run",
            f"the container will not start: {capabilities.VARIABLE} has the unknown value {unknown[0]!r}",
            (Evidence("valid", ", ".join(["all", *capabilities.LIBRARIES])),),
            symptom="unsupported capabilities found",
        )
        value = ",".join(dict.fromkeys(["compute", "utility", *(x for x in asked if x not in unknown)]))
        yield Problem(finding, ((SetVariable(capabilities.VARIABLE, value),),))


def _check_requirement(simulation: Simulation, requirement: Requirement) -> Problem | None:
    driver, (variable, expression) = simulation.settings.target_driver, requirement
    if not driver:
        return None
    choices = expression.split()
    shown = " ".join(choices[:_SHOWN_CHOICES]) + " ..." * (len(choices) > _SHOWN_CHOICES)
    evidence = [Evidence("requires", shown)]
    try:
        by_gpu = [verdicts(requirement, driver, gpu) for gpu in simulation.settings.target_gpus or [None]]
    except InvalidTerm as term:
        message = f"the container will not start: {variable} has the invalid condition {str(term)!r}"
        way = "write conditions such as cuda>=12.4 or driver>=550, joined by commas or spaces"
        return Problem(
            Finding(CODE, "error", "run", message, symptom="invalid expression", alternatives=(way,))
        )
    if all(each == {True} for each in by_gpu):
        return None
    is_certain = {False} in by_gpu
    if not is_certain:
        evidence.append(Evidence("but", "it holds for some GPUs or driver releases; name yours more exactly"))
    verb = "will" if is_certain else "may"
    finding = Finding(
        CODE,
        "error" if is_certain else "warning",
        "run",
        f"the container {verb} not start: a host with driver {driver} {verb} not meet the image's {variable}",
        tuple(evidence),
        symptom=f"requirement error: unsatisfied condition: {choices[0]}",
        alternatives=tuple(_ways(simulation, requirement, driver)),
    )
    return Problem(finding)


def _ways(simulation: Simulation, requirement: Requirement, driver: str) -> Iterator[str]:
    branch = lowest_branch(requirement)
    yield f"use a host with driver {branch} or later" if branch else "use a host that meets the condition"
    own = int(driver.partition(".")[0])
    if branch and (fitting := [x for x, first in catalog.DRIVER_BRANCH.items() if first <= own < branch]):
        yield "use base images for CUDA {}.{} or earlier in every stage".format(*max(fitting))
    majors = {major for _, major in simulation.majors()}
    if majors and all(simulation.machine.platform.driver_runs(driver, each) for each in majors):
        yield (
            f"driver {driver} runs the machine code of CUDA {max(majors)}, so you may add"
            " `ENV NVIDIA_DISABLE_REQUIRE=1`, and check again with --target-arch"
        )
