"""Checks the files, wheels or interpreter that the user names."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..fixes.for_shell import backend_for
from ..inputs.binaries import read_paths
from ..inputs.installed import InstalledToolkits
from ..inputs.wheel import UNKNOWN_SITE, Wheel
from ..inputs.wheel_file import read_wheel
from ..local_files import temporary_dir
from ..machine.machine import Machine
from ..python_env.environment import Environment, read_environment
from ..report import Report
from ..settings import Settings
from ..simulator import Simulator
from .confirm import try_for_real, with_results
from .pipeline import report_on
from .tables import file_library_rows, file_rows, wheel_library_rows, wheel_row
from .toolkit_notes import toolkit_notes


def probe_given(
    machine: Machine,
    settings: Settings,
    paths: Sequence[str],
    python: str | Environment | None,
    nvcc: str | None,
    run_imports: bool,
) -> Report:
    """Check files, wheels, an environment, or files as it would open them. Toolkit problems are notes."""
    simulator, installed = Simulator(machine, settings), InstalledToolkits(machine, nvcc)
    if nvcc:
        installed.require_working_nvcc()
    wheels = [x for x in paths if x.endswith(".whl") and not machine.fs.is_dir(machine.absolute(x))]
    files = [path for path in paths if path not in wheels]
    given = read_paths(machine, simulator.disk, files)
    environment = None
    try:
        environment = read_environment(machine, python) if isinstance(python, str) else python
    except CannotCheck as reason:
        unread = Item("load", "environment", "", str(reason), Weight.LOUD)
        given = replace(given, skipped=(*given.skipped, unread))
    with _unpacked(machine, wheels, environment.site if environment else UNKNOWN_SITE) as read:
        check_input = replace(
            given, named=replace(given.named, wheels=read), toolkits=installed.toolkits, python=environment
        )
        simulation = simulator.run(check_input)
        results = try_for_real(simulation, simulator) if run_imports else None
        # A user who asks about an existing file is not asking whether a build would work here.
        is_about_building = nvcc or (not paths and simulation.uses_cuda())
        notes, skipped = toolkit_notes(installed, simulation, simulator) if is_about_building else ([], [])
        subject = ", ".join(paths) or (environment.python if environment else str(python))
        backend = backend_for(check_input, lambda changed: replace(check_input, machine=changed))
        with closing(backend):
            report = report_on(subject, simulation, simulator, backend)
        of_wheels = (row for wheel in read for row in wheel_library_rows(simulation, wheel))
        report = replace(
            report,
            findings=(*report.findings, *notes),
            skipped=(*report.skipped, *skipped),
            wheels=tuple(wheel_row(simulation, x) for x in read if not x.other_system(machine.platform)),
            files=tuple(file_rows(simulation, files)),
            libraries=tuple(dict.fromkeys([*of_wheels, *file_library_rows(simulation)])),
        )
    return with_results(report, simulation, results) if results else report


@contextmanager
def _unpacked(machine: Machine, wheels: Sequence[str], site: str) -> Iterator[tuple[Wheel, ...]]:
    if not wheels:
        yield ()
        return
    with temporary_dir() as scratch:
        yield tuple(
            read_wheel(machine, machine.absolute(each), each, f"{scratch}/{n}", site)
            for n, each in enumerate(wheels)
        )
