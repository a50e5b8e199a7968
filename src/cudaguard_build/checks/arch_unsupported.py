"""A GPU architecture that this nvcc does not build for."""

from collections.abc import Iterator

from .. import catalog
from ..architectures import GpuArch
from ..edits import Remedy, SetArchitectures
from ..report import Evidence
from ..simulate.result import Simulation
from .helpers.evidence import listed
from .helpers.nvcc import fault, release, switches
from .helpers.protocol import Fault

CODE = "arch-unsupported"
EXPLANATION = """\
The build asks for a GPU architecture that this nvcc does not build for.

Toolkits drop old architectures (CUDA 13 builds none below 75) and add new ones. nvcc itself is asked what it
supports. The fix takes another installed toolkit that builds them all. Failing that, it drops the
architecture where a variable names it, others remain, and no GPU to run on needs it. On a target that the
default build leaves out, this is a warning.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    nvcc_probe = simulation.nvcc_probe
    if not nvcc_probe or not nvcc_probe.toolkit or not nvcc_probe.nvcc_config.architectures:
        return
    architectures = nvcc_probe.nvcc_config.architectures
    verdicts = {
        name: nvcc_probe.supports(arch)
        for name, arch in {arch.name: arch for arch, _ in architectures}.items()
    }
    bad = {arch.name: arch for arch, _ in architectures if not verdicts[arch.name]}
    if not bad:
        return
    owners = list(dict.fromkeys(owner for arch, owner in architectures if arch.name in bad))
    kept = tuple(dict.fromkeys(arch for arch, _ in architectures if arch.name not in bad))
    gpus = simulation.gpus() or ()
    remedies: list[Remedy] = list(switches(simulation, nvcc_probe))
    if kept and all(any(arch.runs_on(gpu) for arch in kept) for gpu in gpus):
        remedies.append((SetArchitectures(kept),))
    evidence = [Evidence("asked by", listed(owners))]
    evidence += [Evidence(name, _history(arch, nvcc_probe.supported)) for name, arch in list(bad.items())[:4]]
    is_optional = nvcc_probe.nvcc_config.optional.issuperset(owners)
    evidence += [Evidence("but", "it is not part of the default build")] if is_optional else []
    yield fault(
        simulation,
        CODE,
        f"{release(nvcc_probe.toolkit)} does not build for the architecture {listed(list(bad))}",
        evidence,
        remedies=remedies,
        alternatives=[f"ask for some of {', '.join(map(str, nvcc_probe.supported))}"],
        symptom=f"Unsupported gpu architecture 'compute_{next(iter(bad))}'",
        severity="warning" if is_optional else "error",
    )


def _history(arch: GpuArch, supported: tuple[int, ...]) -> str:
    dropped, added = catalog.dropped_in(arch.number), catalog.added_in(arch.number, arch.suffix)
    if dropped and (arch.number < supported[0] or supported[-1] > 120):
        return f"dropped in CUDA {dropped}"
    return f"first built by CUDA {added}" if added else "unknown to this toolkit"
