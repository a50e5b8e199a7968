"""This machine, as a build or an import would find it."""

from contextlib import closing
from dataclasses import replace

from ..errors import CannotCheck, InputError
from ..fixes.for_shell import ShellMender
from ..host import Host
from ..inputs.machine import Machine
from ..inputs.model import Scene
from ..python_env.environment import Environment, active_python, read_environment
from ..report import Report, Skipped
from ..settings import Settings
from ..simulate.simulator import Surveyor
from .confirm import confirm
from .pipeline import judge
from .tables import machine_library_rows
from .toolkit_notes import TYPICAL, extension_notes

# With none of these set, a torch extension is compiled just as a CMake project is.
_CHOOSERS = {"CC", "CUDA_HOME", "CUDA_PATH", "CUDACXX", "CUDAHOSTCXX", "CUDAFLAGS"}


def probe_machine(host: Host, settings: Settings, nvcc: str | None, run_imports: bool) -> Report:
    """The toolkit that a build would take, the driver, and the active Python environment."""
    machine, surveyor = Machine(host, nvcc), Surveyor(host, settings)
    machine.insist_on_an_answer()
    gaps: list[Skipped] = []
    python: Environment | None = None
    try:
        python = read_environment(host, active_python(host))
    except (CannotCheck, InputError) as reason:
        gaps.append(Skipped("load", str(reason)))

    def scene_for(changed: Host) -> Scene:
        build = machine.typical_build(changed, trial="always" if run_imports else "in doubt")
        return replace(build, python=python, is_whole_machine=True)

    survey = surveyor.survey(scene_for(machine.host))
    survey.gaps += gaps
    survey.skipped += (
        [] if survey.scene.targets else [Skipped("link", survey.scene.unplanned or "there is no nvcc")]
    )
    subjects = [TYPICAL if survey.planned else "", python.python if python else ""]
    with closing(ShellMender(machine.host, scene_for)) as mender:
        report = judge(" or ".join(filter(None, subjects)) or "this machine", survey, surveyor, mender)
    is_judged = bool(survey.scene.compiler) and not _CHOOSERS & machine.host.env.keys()
    report = replace(
        report,
        findings=(*report.findings, *extension_notes(survey, compiles=not is_judged)),
        toolkits=tuple(machine.toolkit_rows()),
        libraries=tuple(machine_library_rows(machine, surveyor)),
    )
    return confirm(report, survey) if run_imports and python else report
