"""Code that the toolchain checks share: building a finding, and listing other toolkits to try."""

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
from ...machine.versions import dotted, headers_version, numbers
from ...platforms.windows.visual_studio import has_integration
from ...report import Evidence, Finding, Severity, Stage
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from .evidence import with_link_target


def release(toolkit: Toolkit) -> str:
    return f"CUDA {dotted(toolkit.version) or 'of unknown version'}"


def others(simulation: Simulation, nvcc_probe: NvccProbe) -> list[Toolkit]:
    """Return the other toolkits, newest first, but pip's wheels last: CMake cannot use them directly."""
    fs = simulation.machine.fs
    root = fs.resolve(nvcc_probe.toolkit.root) if nvcc_probe.toolkit else None
    own = f"{root}/targets/"  # conda has a second nvcc under targets
    unique = {fs.resolve(x.root): x for x in reversed(simulation.input.toolkits) if fs.exists(x.nvcc)}
    usable = [x for path, x in unique.items() if x.version and path != root and not path.startswith(own)]
    return sorted(usable, key=lambda each: (not is_wheels(each), each.version), reverse=True)


def switches(simulation: Simulation, nvcc_probe: NvccProbe) -> Iterator[Remedy]:
    machine, config, toolkits = simulation.machine, nvcc_probe.nvcc_config, others(simulation, nvcc_probe)
    if config.torch:  # even where nothing compares them, two CUDA majors should not share a process
        toolkits = [each for each in toolkits if (each.version or ())[:1] == numbers(config.torch.cuda)[:1]]
    if config.visual_studio:
        return ((UseCudaToolset(x.root),) for x in toolkits if has_integration(machine, x.root))
    return (switch_to(machine, toolkit, config) for toolkit in toolkits)


def switch_to(machine: Machine, toolkit: Toolkit, config: NvccConfig) -> Remedy:
    """Return the remedy that uses a toolkit, through symlinks if the build cannot use it directly."""
    needs_links = is_wheels(toolkit) or is_hidden_from_find_cuda(machine, toolkit, config)
    return (LinkToolkit(toolkit.nvcc) if needs_links else UseCompiler(toolkit.nvcc, toolkit.root),)


def is_hidden_from_find_cuda(machine: Machine, toolkit: Toolkit, config: NvccConfig) -> bool:
    """Return whether FindCUDA looks for headers that exist only under `targets`, as conda's do."""
    is_elsewhere = bool(toolkit.version) and not headers_version(machine, f"{toolkit.root}/include")
    return Route.FIND_CUDA in config.routes and is_elsewhere and toolkit.fs.is_dir(f"{toolkit.root}/targets")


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
    """Return a toolchain problem whose evidence names the nvcc in use and any others."""
    nvcc_probe = simulation.nvcc_probe
    assert nvcc_probe
    machine, toolkit, rows = simulation.machine, nvcc_probe.toolkit, []
    # The same nvcc can appear twice: in NVIDIA's wheel, and through symlinks to it.
    distinct = {machine.fs.resolve(x.nvcc): x for x in reversed(others(simulation, nvcc_probe))}
    if toolkit:
        rows.append(Evidence("nvcc", f"{with_link_target(machine, toolkit.nvcc)} ({release(toolkit)})"))
        distinct.pop(machine.fs.resolve(toolkit.nvcc), None)
    rows += evidence
    rows += [Evidence("also installed", f"{x.nvcc} ({release(x)})") for x in reversed(distinct.values())][:4]
    found = Finding(
        code, severity, stage, message, tuple(rows), symptom=symptom, alternatives=tuple(alternatives)
    )
    return Problem(found, tuple(remedies), is_doubtful=is_doubtful, is_of_toolchain=True)


def first_error(compile_error: str) -> str:
    return quotation(error_line(compile_error), 300)


def is_known_to_torch(config: NvccConfig, arch: GpuArch) -> bool:
    """Return whether TORCH_CUDA_ARCH_LIST may name an architecture. Without torch's list, any is allowed."""
    known = config.torch.known if config.torch else ()
    return not known or as_torch_list([arch._replace(is_ptx=False)]) in known
