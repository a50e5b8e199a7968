"""Check for a CPU-only torch beside a driver, and for anything without CUDA when `expect-cuda` is set."""

import re
from collections.abc import Iterator

from ..coverage import Weight
from ..formats.cuda import involves_cuda
from ..machine.gpus import hides_every_gpu
from ..report import Evidence, Finding, Severity
from ..simulate.hooks import hook_for
from ..simulate.inventory import take_inventory
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.torch_releases import release_notes, torch_by_hand, torch_for_this_machine

CODE = "cuda-absent"
EXPLANATION = """\
The build, program or environment does not use CUDA.

With `expect-cuda`, this is an error. Without it, you get only a warning about a CPU-only torch on a machine
that has an NVIDIA driver.

It will run on the CPU, often silently. Common causes are a CPU-only torch wheel, a llama-cpp-python built
without `GGML_CUDA`, or a project that continued after finding no toolkit. Reinstall or rebuild it with CUDA
enabled.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    settings, torch = simulation.settings, simulation.imports and simulation.imports.torch
    is_replaced = any(each.name == "torch" for each in simulation.machine.package_changes)
    is_for_cpu = torch and not torch.cuda
    if not settings.expect_cuda:
        if is_for_cpu and not is_replaced and _leaves_a_driver_unused(simulation):
            whose = "the host's" if simulation.input.container else "this machine's"
            yield cpu_only_torch(simulation, "warning", f"so it will not use {whose} GPU")
        return
    severity: Severity = "note" if settings.cuda_may_be_elsewhere else "error"
    if is_for_cpu and not is_replaced:
        yield cpu_only_torch(simulation, severity)
    problems = list(_cpu_only_packages(simulation))
    if not (problems or is_for_cpu or _may_use_cuda(simulation)):
        check_input = simulation.input
        given = "these files" if check_input.named.roots or check_input.named.wheels else "this environment"
        given = "the image" if check_input.container else given
        where = "this build" if check_input.build.directory else given
        problems.append((f"no CUDA code was found in {where}", ()))
    for message, ways in problems:
        yield Problem(Finding(CODE, severity, "run", message, alternatives=ways))


def cpu_only_torch(simulation: Simulation, severity: Severity, effect: str = "") -> Problem:
    """Return the problem of an environment's CPU-only torch, whose remedies install a CUDA build."""
    assert simulation.imports and simulation.imports.torch
    message = f"torch {simulation.imports.torch.version} was built without CUDA{effect and f', {effect}'}"
    remedies, driver = torch_for_this_machine(simulation), simulation.driver
    evidence = [Evidence("driver", driver.version)] if driver and driver.version else []
    if driver and driver.is_tegra:
        ways: tuple[str, ...] = ("install NVIDIA's build of torch for your JetPack release",)
    else:
        general = "install a CUDA build of torch that suits this Python, the driver and the other packages"
        ways = torch_by_hand(simulation) or (() if remedies else (general,))
    evidence += release_notes(simulation.imports)
    return Problem(Finding(CODE, severity, "run", message, tuple(evidence), alternatives=ways), remedies)


def _leaves_a_driver_unused(simulation: Simulation) -> bool:
    """Return whether a whole environment is checked where it runs, and its torch could use a GPU there."""
    assert simulation.imports and simulation.imports.torch
    driver, is_whole = simulation.driver, simulation.input.covers_all_packages
    if not is_whole or simulation.build.directory or simulation.settings.runtime != "here":
        return False
    is_for_other_gpus = re.search(r"\+(rocm|xpu)", simulation.imports.torch.version)
    is_usable = driver and driver.library and not driver.is_out_of_reach
    return bool(is_usable) and not is_for_other_gpus and not hides_every_gpu(simulation.machine)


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
    platform = simulation.machine.platform
    for outcome in (each for each in simulation.outcomes if each.package and each.is_acceptable):
        rebuild_command = hook_for(simulation.machine, outcome.package).rebuild_command
        if rebuild_command and not any(map(involves_cuda, outcome.resolution.binaries())):
            yield f"{outcome.package} was built without CUDA", (rebuild_command(platform, []),)
