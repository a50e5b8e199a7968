"""Something with no CUDA in it, where CUDA is expected."""

from collections.abc import Iterator

from ..elf.cuda import involves_cuda
from ..report import Finding
from ..simulate.result import Simulation
from .helpers.evidence import rebuild_llama_cpp_python
from .helpers.protocol import Fault

CODE = "cuda-absent"
EXPLANATION = """\
A build, program or environment has no CUDA in it, and the setting `expect-cuda` is on.

Such a thing works, on the CPU, and says little about it: a CPU-only wheel of torch, a llama-cpp-python that
was built without GGML_CUDA, or a project that carried on when it found no toolkit.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    if not simulation.settings.expect_cuda:
        return
    problems = list(_cpu_only_packages(simulation))
    check_input = simulation.input
    is_failing = (
        check_input.nvcc_config
        and check_input.nvcc_config.required
        and not check_input.targets
        and not check_input.is_whole_machine
    )
    if (
        not problems
        and not is_failing
        and not simulation.uses_cuda()
        and not simulation.triton
        and not (check_input.doubt or simulation.gaps)
    ):
        subject = (
            "this build"
            if check_input.build_folder
            else "these files"
            if check_input.roots or check_input.wheel_files
            else "this environment"
        )
        problems.append((f"there is no CUDA in {subject}", ()))
    for message, ways in problems:
        yield Fault(Finding(CODE, "error", "run", message, alternatives=ways))


def _cpu_only_packages(simulation: Simulation) -> Iterator[tuple[str, tuple[str, ...]]]:
    torch = simulation.imports and simulation.imports.torch
    if torch and not torch.cuda:
        yield f"torch {torch.version} was built without CUDA", ("install one of torch's CUDA wheels",)
    for outcome in simulation.outcomes:
        is_llama = outcome.package == "llama-cpp-python" and outcome.is_acceptable
        if is_llama and not any(map(involves_cuda, outcome.resolution.binaries())):
            yield "llama-cpp-python was built without CUDA", (rebuild_llama_cpp_python(),)
