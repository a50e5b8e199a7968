"""The way in for CudaGuard.cmake, which calls this at the end of a configure.

The exit status tells the module how to show what is printed.
"""

import gc
import os
import sys
from pathlib import Path

from .checks import CHECKS
from .errors import CannotCheck, InputError
from .facts.cmake.caller import Caller, read_caller
from .facts.cmake.declared import Declared, read_cache_rows, read_declared
from .facts.cmake.folder import BuildFolder
from .facts.cmake.project import Project
from .facts.cmake.rehearsal import Rehearsal
from .facts.survey import Surveyor
from .fixes.for_cmake import CMakeMender
from .host import Host
from .render import as_json
from .render.text import brief, printable, problems, verdict
from .report import Report
from .settings import Settings, load_settings
from .verdict import judge, not_checked

_STATUS, _WARNING, _STOP = 10, 11, 12


def main(build: str, process: str) -> int:
    """`process` is the calling CMake's folder under /proc."""
    gc.disable()
    scratch = BuildFolder(build, {}).scratch
    folder = BuildFolder(build, read_cache_rows(f"{scratch}/cache"))
    variables = read_declared(f"{scratch}/settings").properties.get("/", {})
    declared = read_declared(f"{scratch}/declared")
    host = Host(dict(os.environ), os.getcwd())
    try:
        cross = variables.get("CMAKE_CROSSCOMPILING") == "TRUE"
        settings = load_settings(
            host, CHECKS, project=folder.source, cmake_variables=variables, cross_compiling=cross
        )
    except InputError as error:
        return _say(_STOP, printable(str(error)))
    if settings.mode == "OFF":
        return _say(_STATUS, "")
    try:
        report = _check(read_caller(host, process, folder.source), folder, declared, settings)
    except CannotCheck as reason:
        report = not_checked(build, str(reason), host, settings)
    except Exception as error:
        report = not_checked(build, f"a bug in the guard: {error!r}", host, settings)
    Path(build, "cudaguard-report.json").write_text(as_json(report) + "\n")
    if any(finding.severity != "note" for finding in report.findings):
        return _say(_STOP if report.failed else _WARNING, problems(report))
    return _say(_STATUS, _healthy(report))


def _check(caller: Caller, folder: BuildFolder, declared: Declared, settings: Settings) -> Report:
    with Rehearsal(caller.host, folder) as rehearsal:
        project = Project(caller.host, folder, rehearsal, declared)
        scene = project.scene("the project holds a file lock" if caller.holds_a_lock else None)
        mender = CMakeMender(project, scene, caller.preset, caller.overrides)
        surveyor = Surveyor(caller.host, settings)
        return judge("this build", surveyor.survey(scene), surveyor, mender)


def _healthy(report: Report) -> str:
    """One line, unless the build works only by the grace of this shell."""
    notes = [finding for finding in report.findings if not finding.code.startswith("driver-")]
    shown = [finding for finding in notes if finding.stage != "install"]
    more = "; see cudaguard-report.json before you install" if len(shown) < len(notes) else ""
    return "\n".join([verdict(report) + more, *(printable(line) for note in shown for line in brief(note))])


def _say(status: int, text: str) -> int:
    sys.stdout.buffer.write(os.fsencode(text))
    return status
