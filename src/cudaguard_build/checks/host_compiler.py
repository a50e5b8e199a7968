"""Check that nvcc can use its host compiler and that compiler's C++ library."""

import re
from collections.abc import Iterator

from ..edits import AddCudaFlag, Remedy, UseHostCompiler
from ..machine.compiler_arguments import host_compiler_in
from ..machine.host_compiler import installed_compilers
from ..machine.nvcc_config import NvccConfig
from ..machine.nvcc_probe import NvccProbe
from ..machine.toolkit import HOST_DIRECTORY
from ..machine.versions import dotted, numbers
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.trial_result import Culprit
from .helpers.culprits import trace
from .helpers.evidence import with_link_target
from .helpers.msvc import msvc_problems
from .helpers.new_toolkit import new_toolkit
from .helpers.nvcc import first_error, problem, release, switches

CODE = "host-compiler"
EXPLANATION = """\
nvcc's host compiler is too new, is missing, or has headers that nvcc cannot parse.

Each toolkit lists its limits in `crt/host_config.h`. nvcc runs `gcc` unless `CUDAHOSTCXX` or
`CMAKE_CUDA_HOST_COMPILER` is set; it ignores `CC` and `CXX`.

The fix selects an installed compiler that passes a trial build. `-allow-unsupported-compiler` is the last
resort, because NVIDIA does not test such combinations.

On Windows, nvcc needs MSVC's `cl.exe`, and `yvals_core.h` sets MSVC's minimum CUDA version. The fix selects
an installed toolset within both limits, without testing it.
"""
_REFUSAL = re.compile(
    r"unsupported (?:GNU|clang) version! *([^!]*?)[!.] +The nvcc|(unsupported (?:GNU|clang) version.*)"
)
_MISSING = re.compile(r"Failed to preprocess host compiler|^\S+: No such file or directory", re.MULTILINE)
_IN_ITS_HEADERS = re.compile(r"/(?:c\+\+|lib(?:64)?/(?:gcc|clang))/.*error|/usr/include/.*error.*_Float\d")
ERROR_PATTERN = re.compile(
    "|".join(each.pattern for each in (_REFUSAL, _MISSING, _IN_ITS_HEADERS)), re.MULTILINE
)


def find(simulation: Simulation) -> Iterator[Problem]:
    nvcc_probe, machine = simulation.nvcc_probe, simulation.machine
    if nvcc_probe and not machine.platform.models_builds:
        yield from msvc_problems(simulation, nvcc_probe, CODE)
        return
    if not nvcc_probe or not nvcc_probe.toolkit:
        return
    if not ERROR_PATTERN.search(compile_error := simulation.compile_error):
        yield from _refused_by_torch(simulation, nvcc_probe)
        return
    if nvcc_probe.is_detached:
        return
    chosen = host_compiler_in(nvcc_probe.nvcc_config.flags) or nvcc_probe.nvcc_config.host_compiler
    name = chosen or "gcc"
    path, version = simulation.compiler(name).path, simulation.compiler(name).version
    refusal = _REFUSAL.search(compile_error)
    verb = "does not support" if refusal else "cannot compile with"
    compiler = f"{with_link_target(machine, path or name)} (version {version})"
    message = f"{release(nvcc_probe.toolkit)} {verb} the host compiler {compiler}"
    evidence = [Evidence("nvcc says", refusal[1] or refusal[2])] if refusal else []
    if "cc1plus" in first_error(compile_error) and "cannot execute" in compile_error:
        evidence.append(Evidence("cause", "the g++ that matches this gcc is not installed"))
    places = trace(simulation, Culprit("flag", name), "")[0] if chosen else []
    evidence += places
    how_to_select = f"select it in {places[0].text}" if places else _how_to_select(nvcc_probe.nvcc_config)
    failures = simulation.trial.compile_failures if simulation.trial else ()
    for failure in (each for each in failures if each.header):
        evidence.append(Evidence("fails on", f"<{failure.header}> in target {failure.command.owner}"))
    remedies: list[Remedy] = [(UseHostCompiler(each),) for each in _compilers(simulation, path)]
    remedies += [*switches(simulation, nvcc_probe), *new_toolkit(simulation, with_its_gcc=True)]
    remedies += [(AddCudaFlag("-allow-unsupported-compiler"),)] if refusal else []
    yield problem(
        simulation,
        CODE,
        message if path else f"nvcc's host compiler, {name}, is not installed",
        evidence,
        remedies=remedies,
        alternatives=[f"install a g++ that this toolkit supports (if needed) and {how_to_select}"],
        symptom=None if refusal else first_error(compile_error),
    )


def _how_to_select(config: NvccConfig) -> str:
    if config.torch:
        return "set CXX to it and CC to the matching gcc"
    if config.routes:
        return "run this command again; the fix will then set the variable that this build reads"
    return "set CUDAHOSTCXX to it; for a conda compiler, also set CXX, because it ships its own C library"


def _refused_by_torch(simulation: Simulation, nvcc_probe: NvccProbe) -> Iterator[Problem]:
    """Yield a problem if g++ is newer than torch allows for this toolkit."""
    torch, toolkit, machine = nvcc_probe.nvcc_config.torch, nvcc_probe.toolkit, simulation.machine
    limit = torch and toolkit and dict(torch.gcc_limits).get(dotted(toolkit.version) or "")
    if not (torch and toolkit and limit and torch.compiler) or "clang" in machine.fs.resolve(
        torch.compiler[0]
    ):
        return
    version = simulation.compiler(torch.compiler[0]).version
    if numbers(version) >= (limit,):
        compiler = f"{with_link_target(machine, torch.compiler[0])} (version {version})"
        yield problem(
            simulation,
            CODE,
            f"torch {torch.version} does not support {compiler} with {release(toolkit)}",
            [Evidence("torch requires", f"CXX to be a g++ older than {limit}")],
            remedies=[
                *((UseHostCompiler(each),) for each in _compilers(simulation, torch.compiler[0])),
                *new_toolkit(simulation),
            ],
            alternatives=[f"install a g++ older than {limit}, then set CXX to it and CC to the matching gcc"],
            symptom="is greater than the maximum required version by CUDA",
        )


def _compilers(simulation: Simulation, used: str | None) -> list[str]:
    """Return the other compilers of the machine, and those that install-toolkit has set up."""
    of_toolkits = (f"{each.root}/{HOST_DIRECTORY}/g++" for each in simulation.input.toolkits)
    return [*installed_compilers(simulation.machine, used), *filter(simulation.machine.which, of_toolkits)]
