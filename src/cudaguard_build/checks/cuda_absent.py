"""Something with no CUDA in it, where CUDA is expected."""

from collections.abc import Iterator

from ..coverage import Weight
from ..formats.cuda import involves_cuda
from ..report import Finding, Severity
from ..simulate.hooks import hook_for
from ..simulate.inventory import take_inventory
from ..simulate.problem import Problem
from ..simulate.result import Simulation

CODE = "cuda-absent"
EXPLANATION = """\
`expect-cuda` is set, but the build, program or environment does not use CUDA.

It will run on the CPU, often silently. Common causes are a CPU-only torch wheel, a llama-cpp-python built
without `GGML_CUDA`, or a project that continued after finding no toolkit. Reinstall or rebuild it with CUDA
enabled.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not simulation.settings.expect_cuda:
        return
    problems = list(_cpu_only_packages(simulation))
    if not problems and not _may_use_cuda(simulation):
        check_input = simulation.input
        given = "these files" if check_input.named.roots or check_input.named.wheels else "this environment"
        problems.append(
            (f"no CUDA code was found in {'this build' if check_input.build.directory else given}", ())
        )
    severity: Severity = "note" if simulation.settings.cuda_may_be_elsewhere else "error"
    for message, ways in problems:
        yield Problem(Finding(CODE, severity, "run", message, alternatives=ways))


def _may_use_cuda(simulation: Simulation) -> bool:
    check_input, config = simulation.input, simulation.input.nvcc_config
    is_sought = config and config.required and (config.components or config.native)
    is_failing = is_sought and not check_input.build.targets and not check_input.is_whole_machine
    if (
        is_failing
        or (config and config.targets)
        or simulation.uses_cuda()
        or simulation.triton
        or check_input.doubt
    ):
        return True
    return any(
        item.kind == "package"
        or (
            not item.is_checked and (item.weight > Weight.MINOR or (item.stage, item.kind) == ("run", "file"))
        )
        for item in take_inventory(simulation)
        if item.kind != "setting" and item.code != "requirement-broken"
    )


def _cpu_only_packages(simulation: Simulation) -> Iterator[tuple[str, tuple[str, ...]]]:
    torch = simulation.imports and simulation.imports.torch
    if torch and not torch.cuda:
        platform = simulation.machine.platform
        where = f" from https://download.pytorch.org/whl (PyPI has none for {platform.name})" * (
            not platform.pypi_torch_has_cuda
        )
        yield f"torch {torch.version} was built without CUDA", (f"install a CUDA build of torch{where}",)
    for outcome in (each for each in simulation.outcomes if each.package and each.is_acceptable):
        rebuild_command = hook_for(simulation.machine, outcome.package).rebuild_command
        if rebuild_command and not any(map(involves_cuda, outcome.resolution.binaries())):
            yield (
                f"{outcome.package} was built without CUDA",
                (rebuild_command(simulation.machine.platform, []),),
            )
