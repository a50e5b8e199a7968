"""Check that nvcc supports each requested GPU architecture."""

from collections.abc import Collection, Iterator

from .. import catalog
from ..architectures import GpuArch, covering, from_nvcc_flags, one_of_each_generation
from ..builds.cmake.architecture_variables import ARCHITECTURES, variables_naming
from ..edits import Remedy, SetArchitectures
from ..machine.compiler_variables import NVCC_FLAG_VARIABLES
from ..machine.nvcc_config import NvccConfig, TorchBuild
from ..machine.nvcc_probe import NvccProbe
from ..machine.toolkit_release import Needs
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed
from .helpers.new_toolkit import new_toolkit
from .helpers.nvcc import is_known_to_torch, problem, release, switches

CODE = "arch-unsupported"
EXPLANATION = """\
The build requests a GPU architecture that this nvcc does not support.

Toolkits add new architectures and drop old ones: CUDA 13 supports none below 75. cudaguard asks nvcc, or
clang if it compiles the CUDA sources. torch also rejects commas and unknown values in `TORCH_CUDA_ARCH_LIST`.

This is an error, or a warning if the target is excluded from the default build.

The fix selects an installed toolkit that supports every requested architecture. Otherwise, it sets the
project's architecture variable to the remaining ones plus your GPUs. It never removes your only architecture
unless such a GPU is known.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (nvcc_probe := simulation.nvcc_probe):
        return
    config = nvcc_probe.nvcc_config
    if not (nvcc_probe.toolkit or config.is_clang):
        return
    asked = {arch.name: arch for arch, _ in config.architectures}
    bad = {name: arch for name, arch in asked.items() if not nvcc_probe.supports(arch)}
    if config.torch and config.torch.refused:
        yield _refused_by_torch(simulation, config.torch, other_architectures(simulation, nvcc_probe, bad))
    if not bad:
        return
    owners = list(dict.fromkeys(owner for arch, owner in config.architectures if arch.name in bad))
    evidence = [Evidence("requested by", listed(owners))]
    if places := places_of(simulation, config, list(bad.values()), owners):
        evidence.append(Evidence("set in", listed(places)))
    elif config.cmake.has_default_architectures or config.cmake.architecture_variables:
        evidence.append(Evidence("set in", "the project's own CMake code"))
    if nvcc_probe.supported:
        evidence += [Evidence(name, _history(bad[name], nvcc_probe.supported)) for name in list(bad)[:4]]
    is_optional = config.optional.issuperset(owners)
    evidence += [Evidence("but", "not part of the default build")] if is_optional else []
    version = (nvcc_probe.toolkit and nvcc_probe.toolkit.version) or ()
    # Another release helps only with an architecture that is known to have been added or dropped.
    is_known = version and all(Needs(architectures=[each]).conflicts(version) for each in bad.values())
    downloads = new_toolkit(simulation) if is_known else []
    if nvcc_probe.toolkit:
        compiler, switching = release(nvcc_probe.toolkit), list(switches(simulation, nvcc_probe))
        way = f"use only supported architectures: {', '.join(map(str, nvcc_probe.supported))}"
        symptom = f"Unsupported gpu architecture 'compute_{next(iter(bad))}'"
    else:
        compiler, switching = f"{config.nvcc}, with its CUDA toolkit,", []
        way, symptom = "use only architectures that both this clang and its toolkit support", None
    yield problem(
        simulation,
        CODE,
        f"{compiler} does not support GPU architecture {listed(list(bad))}",
        evidence,
        remedies=[*switching, *other_architectures(simulation, nvcc_probe, bad), *downloads],
        alternatives=[way],
        symptom=symptom,
        is_doubtful=is_optional,
    )


def places_of(simulation: Simulation, config: NvccConfig, bad: list[GpuArch], owners: list[str]) -> list[str]:
    """Return the variables in effect and the CMake lines that request the `bad` architectures."""
    env = simulation.machine.env
    from_env = [x for x in NVCC_FLAG_VARIABLES if set(from_nvcc_flags(env.get(x, ""))).intersection(bad)]
    if from_env or not (origins := simulation.build.origins):
        return from_env
    numbers = "|".join(str(each.number) for each in bad)
    lines = origins.lines(rf"(?<!CMAKE_)CUDA_ARCHITECTURES\s+[^$)]*\b({numbers})")
    cached = origins.directory.value(ARCHITECTURES)
    is_followed = any(origins.target_property(each, "CUDA_ARCHITECTURES") in ("", cached) for each in owners)
    variables = variables_naming(origins.directory, bad, is_native=False)
    effective = [each for each in variables if each != ARCHITECTURES or (is_followed and not lines)]
    lines = lines or (
        [] if effective else origins.lines(rf"(?i)(ARCH|gencode|sm_|compute_).*(?<!\d)({numbers})(?!\d)")
    )
    return [*effective, *(each.place for each in lines)]


def other_architectures(
    simulation: Simulation, nvcc_probe: NvccProbe, bad: Collection[str], lowest: int = 0
) -> list[Remedy]:
    """Return the remedy that builds for the remaining architectures and for each target GPU."""
    config = nvcc_probe.nvcc_config
    usable = (arch for arch, _ in config.architectures if arch.name not in bad and arch.number >= lowest)
    wanted = tuple(dict.fromkeys(arch for arch in usable if is_known_to_torch(config, arch)))
    wanted += covering(gpu for gpu in simulation.gpus() or () if not any(x.runs_on(gpu) for x in wanted))
    if not wanted and config.cmake.has_default_architectures:
        wanted = covering(one_of_each_generation([x for x in nvcc_probe.supported if x >= lowest]))
    can_be_built = all(each.number >= lowest and nvcc_probe.supports(each) for each in wanted)
    return [(SetArchitectures(wanted),)] if wanted and can_be_built else []


def _refused_by_torch(simulation: Simulation, torch: TorchBuild, remedies: list[Remedy]) -> Problem:
    words = listed([repr(each) for each in torch.refused])
    return problem(
        simulation,
        CODE,
        f"torch {torch.version} rejects {words} in TORCH_CUDA_ARCH_LIST",
        [Evidence("valid values", f"{' '.join(torch.known)}, separated by `;` or a single space")],
        remedies=remedies,
        alternatives=["set TORCH_CUDA_ARCH_LIST to one or more of the valid values"],
        symptom=f"Unknown CUDA arch ({torch.refused[0]}) or GPU not supported",
    )


def _history(arch: GpuArch, supported: tuple[int, ...]) -> str:
    dropped, added = catalog.dropped_in(arch.number), catalog.added_in(arch.number, arch.suffix)
    if dropped and (arch.number < supported[0] or supported[-1] > 120):
        return f"dropped in CUDA {dropped}"
    return f"added in CUDA {added}" if added else "unknown to this toolkit"
