"""The way in for CudaGuard.cmake, which calls this at the end of a configure, or where CUDA fails before.

The exit status tells the module how to show what is printed.
"""

import gc
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from .checks import CHECKS, shell_dependent
from .errors import CannotCheck, InputError
from .facts.cmake.caller import Caller, read_caller
from .facts.cmake.declared import read_cache_rows, read_declared
from .facts.cmake.folder import BuildFolder
from .facts.cmake.generated import keeping_generated_files
from .facts.cmake.project import Project
from .facts.cmake.rehearsal import Rehearsal, write_repairs
from .facts.cmake.setup import before_the_end, set_by_the_project
from .facts.cmake.skbuild import project_folder
from .facts.surveyor import Surveyor
from .fixes.for_cmake import CMakeMender
from .fixes.for_repair import Repairer, link_wheels
from .host import Host, require_a_supported_system
from .render import as_json
from .render.text import brief, printable, problems, verdict
from .report import Report
from .settings import Settings, load_settings
from .verdict import judge, not_checked

_STATUS, _WARNING, _STOP = 10, 11, 12
_SUBJECT = "this build"


def main(build: str, process: str) -> int:
    """`process` is the calling CMake's folder under /proc."""
    gc.disable()
    scratch = BuildFolder(build, {}).scratch
    folder = BuildFolder(build, read_cache_rows(f"{scratch}/cache"))
    variables = read_declared(f"{scratch}/settings").properties.get("/", {})
    host = Host(dict(os.environ), os.getcwd())
    try:
        cross = variables.get("CMAKE_CROSSCOMPILING") == "TRUE"
        settings = load_settings(
            host, CHECKS, project=project_folder(folder), cmake_variables=variables, cross_compiling=cross
        )
    except InputError as error:
        return _say(_STOP, printable(str(error)))
    if settings.mode == "OFF":
        return _say(_STATUS, "")
    if variables.get("MOMENT") == "start":
        caller = read_caller(host, process, folder.source)
        with suppress(InputError, CannotCheck):  # the step that fails will tell
            require_a_supported_system()
            if settings.mode == "REPAIR" and (repair := link_wheels(caller.host, folder, variables)):
                return _say(_STATUS, printable(f"repaired: {repair}"))
        return _say(_STATUS, "")
    is_early = variables.get("MOMENT") in ("enable", "find")
    try:
        require_a_supported_system()
        with _time_limit(int(variables["TIME_LIMIT"])):
            report = _check(read_caller(host, process, folder.source), folder, variables, settings)
    except (CannotCheck, _TimeIsUp) as reason:
        report = not_checked(build, str(reason), host, settings)
    except Exception as error:
        report = not_checked(build, f"a bug in the guard: {error!r}", host, settings)
    serious = [finding for finding in report.findings if finding.severity != "note"]
    if not serious and variables.get("MOMENT") != "end":
        return _say(_STATUS, "")  # CMake's own words, or the project's, follow
    if is_early and variables.get("REQUIRED") != "TRUE":
        report = replace(report, failed=False)
    Path(build, "cudaguard-report.json").write_text(as_json(report) + "\n")
    repairs = [printable(f"repaired: {each}") for each in report.repairs]
    if serious:
        return _say(_STOP if report.failed else _WARNING, "\n".join([*repairs, problems(report)]))
    return _say(_STATUS, "\n-- CudaGuard: ".join([*repairs, _healthy(report)]))


class _TimeIsUp(BaseException):
    """No Exception, so that no step takes it for a failure of its own and carries on."""


@contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    """The module kills the interpreter after twice this, which would leave no time to clean up."""

    def give_up(*_: object) -> None:
        raise _TimeIsUp(f"the guard took over {seconds} s; CUDAGUARD_TIME_LIMIT gives it longer")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _check(caller: Caller, folder: BuildFolder, variables: Mapping[str, str], settings: Settings) -> Report:
    """MOMENT is `enable` or `find` where that step is failing, `end`, or `none` at an end without CUDA."""
    host, moment = caller.host, variables.get("MOMENT")
    declared = read_declared(f"{folder.scratch}/declared")
    with keeping_generated_files(folder.path, caller.started), Rehearsal(host, folder) as rehearsal:
        project, fixed = Project(host, folder, rehearsal, declared), frozenset[str]()
        if moment == "end":
            scene = project.scene("the project holds a file lock" if caller.holds_a_lock else None)
        else:
            scene = project.toolchain_scene(before_the_end(host, folder, variables))
            fixed = set_by_the_project(folder, variables)
            settings = settings if moment == "none" else replace(settings, expect_cuda=False)
            was_sought = moment != "none" or "CMAKE_CUDA_COMPILER" in folder.cache
            scene = scene if was_sought else replace(scene, setup=None)
        surveyor = Surveyor(host, settings, folder.scratch)
        survey, repairer = surveyor.survey(scene), Repairer(project, scene)
        may_repair = settings.mode == "REPAIR" and not scene.doubt
        repair = judge(_SUBJECT, survey, surveyor, repairer, even_notes=True).fix if may_repair else None
        if repair and repairer.repaired:
            report = judge(_SUBJECT, surveyor.survey(repairer.repaired), surveyor, None)
            report = replace(report, repairs=tuple(repair.summary.split("; ")))
        else:
            with closing(CMakeMender(project, scene, caller, fixed)) as mender:
                report = judge(_SUBJECT, survey, surveyor, mender)
    write_repairs(folder, repairer.flags if repair else {})
    return report


def _healthy(report: Report) -> str:
    """One line, unless the build works only by the grace of this shell."""
    notes = [finding for finding in report.findings if not finding.code.startswith("driver-")]
    shown = [finding for finding in notes if finding.code == shell_dependent.CODE]
    more = "; cudaguard-report.json has notes" if len(shown) < len(notes) else ""
    return "\n".join([verdict(report) + more, *(printable(line) for note in shown for line in brief(note))])


def _say(status: int, text: str) -> int:
    sys.stdout.buffer.write(os.fsencode(text))
    return status
