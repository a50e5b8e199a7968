"""The entry point for CudaGuard.cmake, which calls it at the end of a configure, or earlier if CUDA fails.

protocol.py describes what the two exchange.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

from .builds.cmake.parent_process import read_caller
from .builds.cmake.skbuild_wheel import project_dir
from .checks import CHECKS, compile_failed, cuda_absent, driver_absent, shell_dependent
from .cmake_files.build_dir import BuildDir
from .cmake_files.module_dump import read_cache_rows, read_variables
from .cmake_values import is_off, list_items
from .commands.build_message import build_message
from .commands.guard_configure import Deferred, check_configure
from .commands.pipeline import not_checked
from .commands.saved_report import save_report
from .deadline import TimeIsUp, time_limit
from .errors import CannotCheck, InputError, bug_report, obstacle
from .fixes.for_repair import link_wheels
from .machine.machine import Machine
from .platforms.local import local_machine, require_a_supported_system
from .progress import show_progress
from .protocol import File, Phase, Request, Status, parse_request
from .render.text import notes_to_show, printable, verdict
from .report import Report
from .run_journal import Entry, fingerprint, is_under_run, write_entry
from .settings import Settings, load_settings, variables_of

_CUDA_IS_FAILING = (Phase.ENABLE, Phase.FIND, Phase.FIND_CUDA)
_CMAKE_IS_FAILING = (*_CUDA_IS_FAILING, Phase.FIND_ADD_ON)


def main(build: str, process: str) -> int:
    """Answer one call of the module, and return its Status. `process` is CMake's directory under /proc."""
    status = None
    try:
        request = parse_request(read_variables(File.SETTINGS.under(build)))
        cache = read_cache_rows(File.CACHE.under(build))
        status = _main(BuildDir(build, cache, request.variables["CMAKE_VERSION"]), request, process)
        return status
    finally:
        # The module cannot remove these once CMake is killed. Another Python still needs them.
        if status != Status.TRY_ANOTHER_PYTHON:
            shutil.rmtree(File.SCRATCH.under(build), ignore_errors=True)


def _main(directory: BuildDir, request: Request, process: str) -> int:
    variables = request.variables
    machine = local_machine(dict(os.environ))
    if directory.is_skbuild:  # -I has hidden pip's build environment, whose `packaging` a bare checkout needs
        prefixes = list_items(directory.value("CMAKE_PREFIX_PATH"))
        sys.path += (each for each in prefixes if each.endswith("-packages"))
    try:
        settings = _settings(machine, directory, request)
    except InputError as error:
        return _say(Status.STOP, printable(str(error)))
    except ModuleNotFoundError as error:
        return _say(Status.TRY_ANOTHER_PYTHON, f"cannot read [tool.cudaguard]: {obstacle(error) or error}")
    machine = replace(machine, verbose=settings.verbose)
    if settings.mode == "OFF":
        shutil.rmtree(directory.file(File.REPAIRS), ignore_errors=True)
        return _say(Status.LINE, "")
    if request.phase is Phase.START:
        caller = read_caller(machine, process, directory.source)
        with suppress(InputError, CannotCheck):  # the step that fails later will report it
            require_a_supported_system()
            machine.require_build_model("REPAIR")
            if settings.mode == "REPAIR" and (repair := link_wheels(caller.machine, directory, variables)):
                return _say(Status.LINE, printable(f"repaired: {repair}"))
        return _say(Status.LINE, "")
    try:
        require_a_supported_system()
        with (
            _progress_on_cmakes_terminal(process, machine.verbose),
            time_limit(request.time_limit),
            machine.timed("checking the build"),
        ):
            caller = read_caller(machine, process, directory.source)
            report = check_configure(caller, directory, request, settings)
    except Deferred as reason:
        entry = Entry("deferred", directory.path, "", variables_of(settings), fingerprint(caller.machine.env))
        write_entry(machine.env, entry)
        return _say(Status.LINE, printable(f"this build will be checked once it is generated ({reason})"))
    except (CannotCheck, TimeIsUp) as reason:
        report = not_checked(directory.path, str(reason), machine, settings)
    except Exception as error:
        cause = obstacle(error) or f"internal error in cudaguard: {bug_report(error, machine.verbose)}"
        report = not_checked(directory.path, cause, machine, settings)
    serious = [finding for finding in report.findings if finding.severity != "note"]
    if settings.cuda_may_be_elsewhere and any(each.code == cuda_absent.CODE for each in report.findings):
        if variables.get("ARMED_PROJECTS") and not serious:
            return _say(Status.LINE, "expect-cuda will be checked when the external projects are configured")
        write_entry(machine.env, Entry("cpu-only", directory.path))
    if not serious and request.phase is not Phase.END:
        return _say(Status.LINE, "")  # CMake or the project prints its own message next
    if request.phase in _CUDA_IS_FAILING and not request.needs_cuda:
        report = replace(report, failed=False)
    lines = [*(printable(f"repaired: {each}") for each in report.repairs), *save_report(report, directory)]
    if serious:
        is_failing = request.phase in _CMAKE_IS_FAILING
        message = build_message(report, settings, machine.env, cmake_fails_next=is_failing)
        write_entry(machine.env, Entry("stopped" if report.failed else "warned", directory.path, message))
        return _say(Status.STOP if report.failed else Status.WARNING, "\n".join([*lines, message]))
    write_entry(machine.env, Entry("passed", directory.path))
    return _say(Status.LINE, "\n-- CudaGuard: ".join([*lines, _success_message(report)]))


@contextmanager
def _progress_on_cmakes_terminal(process: str, verbose: bool) -> Iterator[None]:
    """Show progress on CMake's standard error, since the module captures ours."""
    with ExitStack() as stack:
        with suppress(OSError):
            # Only a terminal is opened: opening a pipe or a device may have effects of its own.
            if (path := os.readlink(f"{process}/fd/2")).startswith(("/dev/pts/", "/dev/tty")):
                terminal = os.open(path, os.O_WRONLY | os.O_NOCTTY)
                stack.callback(os.close, terminal)
                stack.enter_context(show_progress("checking the build", verbose=verbose, descriptor=terminal))
        yield


def _settings(machine: Machine, directory: BuildDir, request: Request) -> Settings:
    variables = request.variables
    load = partial(
        load_settings,
        codes=CHECKS,
        project=project_dir(directory),
        library=_library_directory(directory, variables.get("ARMED_IN", directory.source)),
        cmake_variables=variables,
        cross_compiling=not is_off(variables.get("CMAKE_CROSSCOMPILING", "")),
    )
    settings = load(machine)
    if settings.expect_cuda and is_under_run(machine.env):
        # Set in the environment, it applies to the whole command, which may configure helpers without CUDA.
        is_own = load(machine.changed({"CUDAGUARD_EXPECT_CUDA": None})).expect_cuda
        return replace(settings, cuda_may_be_elsewhere=not is_own)
    return settings


def _library_directory(directory: BuildDir, armed_in: str) -> str | None:
    """Return the directory with the pyproject.toml of a subproject that enabled the guard, if any."""
    path = armed_in
    while not f"{directory.source}/".startswith(f"{path.rstrip('/')}/") and path != os.path.dirname(path):
        if os.path.exists(f"{path}/pyproject.toml"):
            return path
        path = os.path.dirname(path)
    return None


def _success_message(report: Report) -> str:
    """Return the closing line, and any note that the build will fail or work only in this shell."""
    notes = [finding for finding in report.findings if not finding.code.startswith("driver-")]
    shown = notes_to_show(report, (compile_failed.CODE, shell_dependent.CODE))
    more = f"; see the notes in {File.REPORT.value}" if len(shown) < len(notes) else ""
    if any(each.code == driver_absent.CODE for each in report.findings):
        more += "; no NVIDIA driver was found here"
    return "\n".join([verdict(report) + more, *shown])


def _say(status: Status, text: str) -> int:
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    return status
