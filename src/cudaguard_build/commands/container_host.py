"""Checks whether this machine's container engines are set up for GPUs."""

from dataclasses import replace

from ..checks.container_host import CODE
from ..checks.helpers.gpu_options import gpu_options
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..machine.container_engines import ContainerHost, Engine, read_container_host
from ..machine.driver import Driver
from ..machine.machine import Machine
from ..report import EngineRow, Report
from ..settings import Settings
from ..simulate.result import Simulation
from ..simulator import Simulator
from .pipeline import report_on


def check_container_host(
    machine: Machine, settings: Settings, command: str = "", option: str = ""
) -> Report | None:
    """Check the engines after a container has failed to start here. Return None if there is no engine.

    `command` is docker or podman, and `option` is GPUS, RUNTIME or DEVICE from `gpu_options`, where they are
    known. What can explain the failure is an error, or a warning if it is only likely. Raises CannotCheck.
    """
    simulator = Simulator(machine, settings)
    host = _read_host(machine, simulator)
    engines = tuple(each for each in host.engines if not command or command in each.commands)
    if not engines or CODE in settings.ignore:
        return None
    host = replace(host, engines=engines, has_failed=True, failed_option=option)
    simulation = Simulation(CheckInput(machine, container_host=host), simulator.disk, settings)
    report = report_on(" and ".join(each.name for each in engines), simulation, simulator, None)
    return replace(report, engines=engine_rows(host))


def host_worth_checking(machine: Machine, simulator: Simulator, settings: Settings) -> ContainerHost | None:
    """Return the engines for a general check, unless there is no GPU here for them to use."""
    if CODE in settings.ignore or settings.target_driver or settings.runtime == "elsewhere":
        return None
    try:
        host = _read_host(machine, simulator)
    except CannotCheck:
        return None  # the driver cannot be looked for, which the general check reports
    return host if host.has_driver else None


def engine_rows(host: ContainerHost | None) -> tuple[EngineRow, ...]:
    return tuple(_row(host, engine) for engine in host.engines) if host else ()


def _row(host: ContainerHost, engine: Engine) -> EngineRow:
    if engine.gaps:
        return EngineRow(engine.name, "not checked", ())
    options = gpu_options(host, engine)
    if working := tuple(option for option, obstacle in options.items() if not obstacle):
        return EngineRow(engine.name, "set up", working)
    is_uncertain = any(each and each.is_doubtful for each in options.values())
    return EngineRow(engine.name, "uncertain" if is_uncertain else "not set up", ())


def _read_host(machine: Machine, simulator: Simulator) -> ContainerHost:
    search = simulator.find(machine, machine.platform.driver_library)
    return read_container_host(Driver(machine, simulator.disk, search))
