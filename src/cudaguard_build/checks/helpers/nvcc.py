"""What the checks of a toolchain share: their finding, and the other toolkits to try."""

from collections.abc import Iterable, Iterator

from ...architectures import GpuArch, as_torch_list
from ...credentials import quotation
from ...edits import LinkToolkit, Remedy, UseCompiler, UseCudaToolset
from ...machine.machine import Machine
from ...machine.nvcc_config import NvccConfig, Route
from ...machine.nvcc_probe import NvccProbe
from ...machine.tool_output import error_line
from ...machine.toolkit import Toolkit
from ...machine.toolkits import is_wheels
from ...machine.versions import dotted, headers_version
from ...platforms.windows.visual_studio import has_integration
from ...report import Evidence, Finding, Severity, Stage
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from .evidence import with_link_target


def release(toolkit: Toolkit) -> str:
    return f"CUDA {dotted(toolkit.version) or 'of unknown version'}"


def others(simulation: Simulation, nvcc_probe: NvccProbe) -> list[Toolkit]:
    """Return the other toolkits, newest first, and pip's wheels after those that CMake takes as they are."""
    root = simulation.machine.fs.resolve(nvcc_probe.toolkit.root) if nvcc_probe.toolkit else None
    own = f"{root}/targets/"  # conda has a second nvcc under targets
    unique = {
        simulation.machine.fs.resolve(each.root): each
        for each in reversed(simulation.input.toolkits)
        if simulation.machine.fs.exists(each.nvcc)
    }
    usable = [
        toolkit
        for path, toolkit in unique.items()
        if toolkit.version and path != root and not path.startswith(own)
    ]
    return sorted(usable, key=lambda each: (not is_wheels(each), each.version), reverse=True)


def switches(simulation: Simulation, nvcc_probe: NvccProbe) -> Iterator[Remedy]:
    if nvcc_probe.nvcc_config.visual_studio:
        return (
            (UseCudaToolset(x.root),)
            for x in others(simulation, nvcc_probe)
            if has_integration(simulation.machine, x.root)
        )
    return (
        switch_to(simulation.machine, toolkit, nvcc_probe.nvcc_config)
        for toolkit in others(simulation, nvcc_probe)
    )


def switch_to(machine: Machine, toolkit: Toolkit, config: NvccConfig) -> Remedy:
    """Return the remedy that uses a toolkit, through links where the build cannot take it as it is."""
    needs_links = is_wheels(toolkit) or is_hidden_from_find_cuda(machine, toolkit, config)
    return (LinkToolkit(toolkit.nvcc) if needs_links else UseCompiler(toolkit.nvcc, toolkit.root),)


def is_hidden_from_find_cuda(machine: Machine, toolkit: Toolkit, config: NvccConfig) -> bool:
    """Return whether FindCUDA looks for headers that lie only under `targets`, as conda's do."""
    is_elsewhere = toolkit.version and not headers_version(machine, f"{toolkit.root}/include")
    return (
        Route.FIND_CUDA in config.routes
        and bool(is_elsewhere)
        and toolkit.fs.is_dir(f"{toolkit.root}/targets")
    )


def problem(
    simulation: Simulation,
    code: str,
    message: str,
    evidence: Iterable[Evidence] = (),
    *,
    remedies: Iterable[Remedy] = (),
    alternatives: Iterable[str] = (),
    symptom: str | None = None,
    severity: Severity = "error",
    stage: Stage = "compile",
    is_doubtful: bool = False,
) -> Problem:
    """Return a problem of the toolchain. It names the nvcc in use, and any others."""
    nvcc_probe = simulation.nvcc_probe
    assert nvcc_probe
    toolkit = nvcc_probe.toolkit
    rows = (
        [Evidence("nvcc", f"{with_link_target(simulation.machine, toolkit.nvcc)} ({release(toolkit)})")]
        if toolkit
        else []
    )
    # One nvcc can be in sight more than once: as NVIDIA's wheel, and through links to it.
    distinct = {
        simulation.machine.fs.resolve(each.nvcc): each for each in reversed(others(simulation, nvcc_probe))
    }
    distinct.pop(simulation.machine.fs.resolve(toolkit.nvcc) if toolkit else "", None)
    rows += evidence
    rows += [Evidence("also installed", f"{x.nvcc} ({release(x)})") for x in reversed(distinct.values())][:4]
    found = Finding(
        code, severity, stage, message, tuple(rows), symptom=symptom, alternatives=tuple(alternatives)
    )
    return Problem(found, tuple(remedies), is_doubtful=is_doubtful, is_of_toolchain=True)


def first_error(compile_error: str) -> str:
    return quotation(error_line(compile_error), 300)


def is_known_to_torch(config: NvccConfig, arch: GpuArch) -> bool:
    """Return whether TORCH_CUDA_ARCH_LIST may name an architecture. Any may, where torch has no say."""
    known = config.torch.known if config.torch else ()
    return not known or as_torch_list([arch._replace(is_ptx=False)]) in known
