"""Checks this machine as a build or an import would find it."""

from contextlib import closing
from dataclasses import replace

from ..coverage import Item, Weight
from ..errors import CannotCheck, InputError
from ..fixes.for_shell import backend_for
from ..inputs.installed import InstalledToolkits
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..python_env.active import active_environment
from ..python_env.environment import Environment
from ..report import Report
from ..settings import Settings
from ..simulator import Simulator
from .confirm import try_for_real, with_results
from .container_host import engine_rows, host_worth_checking
from .pipeline import report_on
from .tables import machine_library_rows
from .toolkit_notes import TYPICAL, extension_notes

# With none of these set, a torch extension is compiled just as a CMake project is.
_TOOLCHAIN_VARIABLES = {"CC", "CUDA_HOME", "CUDA_PATH", "CUDACXX", "CUDAHOSTCXX", "CUDAFLAGS"}


def probe_machine(machine: Machine, settings: Settings, nvcc: str | None, run_imports: bool) -> Report:
    """Check the toolkit that a build would use, the driver, Python and the container engines."""
    installed, simulator = InstalledToolkits(machine, nvcc), Simulator(machine, settings)
    installed.require_working_nvcc()
    skipped: list[Item] = []
    python: Environment | None = None
    try:
        python = active_environment(machine)
    except (CannotCheck, InputError) as reason:
        skipped.append(Item("load", "environment", "", str(reason), Weight.LOUD))
    host = host_worth_checking(installed.machine, simulator, settings)

    def input_for(changed: Machine) -> CheckInput:
        build = installed.typical_build(changed, trial="always" if run_imports else "in doubt")
        build = replace(build, python=python, container_host=host, is_whole_machine=True)
        return replace(build, skipped=(*build.skipped, *skipped))

    simulation = simulator.run(input_for(installed.machine))
    results = try_for_real(simulation, simulator) if run_imports else None
    subjects = [TYPICAL] if simulation.planned or simulation.build.dll_targets else []
    subjects += [python.python] if python else []
    with closing(backend_for(simulation.input, input_for)) as backend:
        report = report_on(" or ".join(subjects) or "this machine", simulation, simulator, backend)
    is_checked = bool(simulation.build.compiler) and not _TOOLCHAIN_VARIABLES & installed.machine.env.keys()
    report = replace(
        report,
        findings=(*report.findings, *extension_notes(simulation, compiles=not is_checked)),
        toolkits=tuple(installed.toolkit_rows()),
        libraries=tuple(machine_library_rows(installed, simulator)),
        engines=engine_rows(host),
    )
    return with_results(report, simulation, results) if results else report
