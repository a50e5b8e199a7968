"""Check that the build, program or environment uses CUDA when `expect-cuda` is set."""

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
        where = "this build" if check_input.build.directory else given
        problems.append((f"no CUDA code was found in {where}", ()))
    severity: Severity = "note" if simulation.settings.cuda_may_be_elsewhere else "error"
    for message, ways in problems:
        yield Problem(Finding(CODE, severity, "run", message, alternatives=ways))


def _may_use_cuda(simulation: Simulation) -> bool:
    check_input, config = simulation.input, simulation.input.nvcc_config
    is_sought = config and config.required and (config.components or config.native)
    is_failing = is_sought and not check_input.build.targets and not check_input.is_whole_machine
    has_targets = config and config.targets
    if is_failing or has_targets or simulation.uses_cuda() or simulation.triton or check_input.doubt:
        return True
    items = (x for x in take_inventory(simulation) if x.kind != "setting" and x.code != "requirement-broken")
    return any(
        x.kind == "package"
        or (not x.is_checked and (x.weight > Weight.MINOR or (x.stage, x.kind) == ("run", "file")))
        for x in items
    )


def _cpu_only_packages(simulation: Simulation) -> Iterator[tuple[str, tuple[str, ...]]]:
    torch, platform = simulation.imports and simulation.imports.torch, simulation.machine.platform
    if torch and not torch.cuda:
        way = "install a CUDA build of torch"
        if not platform.pypi_torch_has_cuda:
            way += f" from https://download.pytorch.org/whl (PyPI has none for {platform.name})"
        yield f"torch {torch.version} was built without CUDA", (way,)
    for outcome in (each for each in simulation.outcomes if each.package and each.is_acceptable):
        rebuild_command = hook_for(simulation.machine, outcome.package).rebuild_command
        if rebuild_command and not any(map(involves_cuda, outcome.resolution.binaries())):
            yield f"{outcome.package} was built without CUDA", (rebuild_command(platform, []),)
