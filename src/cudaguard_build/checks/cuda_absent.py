"""Something with no CUDA in it, where CUDA is expected."""

from collections.abc import Iterator

from ..elf.cuda import involves_cuda
from ..report import Finding
from ..simulate.result import Survey
from .helpers.evidence import rebuild_llama_cpp_python
from .helpers.protocol import Fault

CODE = "cuda-absent"
EXPLANATION = """\
A build, program or environment has no CUDA in it, and the setting `expect-cuda` is on.

Such a thing works, on the CPU, and says little about it: a CPU-only wheel of torch, a llama-cpp-python that
was built without GGML_CUDA, or a project that carried on when it found no toolkit.
"""


def find(survey: Survey) -> Iterator[Fault]:
    if not survey.settings.expect_cuda:
        return
    problems = list(_cpu_only_packages(survey))
    scene = survey.scene
    is_failing = scene.setup and scene.setup.required and not scene.targets and not scene.is_whole_machine
    if (
        not problems
        and not is_failing
        and not survey.uses_cuda()
        and not survey.triton
        and not (scene.doubt or survey.gaps)
    ):
        subject = (
            "this build"
            if scene.build_folder
            else "these files"
            if scene.roots or scene.wheel_files
            else "this environment"
        )
        problems.append((f"there is no CUDA in {subject}", ()))
    for message, ways in problems:
        yield Fault(Finding(CODE, "error", "run", message, alternatives=ways))


def _cpu_only_packages(survey: Survey) -> Iterator[tuple[str, tuple[str, ...]]]:
    torch = survey.imports and survey.imports.torch
    if torch and not torch.cuda:
        yield f"torch {torch.version} was built without CUDA", ("install one of torch's CUDA wheels",)
    for attempt in survey.attempts:
        is_llama = attempt.package == "llama-cpp-python" and attempt.works
        if is_llama and not any(map(involves_cuda, attempt.resolution.binaries())):
            yield "llama-cpp-python was built without CUDA", (rebuild_llama_cpp_python(),)
