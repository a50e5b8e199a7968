"""The message that a build shows for a report: at configure, under `run`, and in setup.py."""

from collections.abc import Mapping

from ..checks.helpers.severity import downgrade_errors
from ..render.github import problem_annotations
from ..render.text import problems
from ..report import Report
from ..run_journal import is_under_run, run_options
from ..settings import Settings

_WARN = "CUDAGUARD_MODE=WARN"


def build_message(
    report: Report, settings: Settings, env: Mapping[str, str], *, cmake_fails_next: bool = False
) -> str:
    """Return the errors, the warnings and the fix, with a line on how to continue after a stop.

    `cmake_fails_next` says that the stop only precedes an error of CMake's own.
    """
    if settings.mode == "WARN":
        return problems(downgrade_errors(report))
    if not report.failed:
        override = None
    elif cmake_fails_next:
        override = f"{_WARN} makes this a warning, but CMake will then stop with its own error"
    elif settings.mode_is_cmake_variable:
        override = f"to continue anyway, set the CMake variable {_WARN}"
    elif is_under_run(env) and any(each.startswith("--mode=") for each in run_options(env)):
        override = f"to continue anyway, drop --mode and set {_WARN} in the environment"
    else:
        override = f"to continue anyway, set {_WARN} in the environment"
    # The runner also finds a workflow command that CMake or pip has indented.
    is_annotated = env.get("GITHUB_ACTIONS") == "true" and report.outcome == "failed"
    return "\n".join([*(problem_annotations(report) if is_annotated else ()), problems(report, override)])
