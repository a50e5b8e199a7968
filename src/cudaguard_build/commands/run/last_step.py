"""Checks the last CUDA step of a failed command: the compile or link that failed, or what it tried to load.

The step comes from the watched processes and files. The output can only make it more or less credible.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ... import catalog
from ...checks import CHECKS, compile_failed
from ...cmake_files.build_dir import read_build_dir
from ...errors import CannotCheck, InputError
from ...formats.cuda import involves_cuda
from ...formats.elf.binary import Binary
from ...machine.files import Disk
from ...machine.machine import Machine
from ...python_env.environment import read_environment
from ...report import Evidence, Finding, Report
from ...settings import Settings
from ..probe_build_dir import probe_if_generated
from ..probe_paths import probe_given
from .failed_job import FailedJob, failed_job, last_nvcc, with_missed_nvcc
from .last_words import LastWords
from .running_nvcc import check_calls
from .script_imports import script_imports
from .watcher import Activity

_LAST_SECONDS = 5  # a command that runs on for longer has survived the step
_OF_DRIVER = frozenset(code for code in CHECKS if code.startswith("driver-"))
_OF_THE_RESULT = frozenset(["arch-uncovered", "cuda-absent", "not-checked"])  # these make no step fail


def check_last_step(
    machine: Machine, settings: Settings, activity: Activity, words: LastWords, directories: Sequence[str]
) -> Report | None:
    """Return why the command's last CUDA step fails, if it does. `directories` are its build directories."""
    ignored = settings.ignore | _OF_THE_RESULT | _OF_DRIVER
    settings = replace(settings, mode="ERROR", runtime="here", required=False, expect_cuda=False)
    strict = replace(settings, ignore=ignored, require_driver=False)
    # A missing driver or a CPU build is a cause only for a command that says that it needs a GPU.
    for_gpu = replace(settings, require_driver=True, expect_cuda=True) if words.blame_cuda else strict
    checks: list[Callable[[], Report | None]] = [
        lambda: _check_build(machine, strict, activity, words, directories),
        lambda: _check_binary(machine, for_gpu, activity, words),
        lambda: _check_packages(machine, for_gpu, activity, words),
    ]
    for check in checks:
        with suppress(CannotCheck, InputError):
            if report := _only(check(), lambda each: each.code not in settings.ignore):
                return report
    return None


def _check_build(
    machine: Machine, settings: Settings, activity: Activity, words: LastWords, directories: Sequence[str]
) -> Report | None:
    activity = with_missed_nvcc(machine, activity)
    failed = failed_job(activity)
    if failed and (failed.is_test or activity.ended - failed.ended > _LAST_SECONDS):
        failed = None
    if (
        failed
        and _may_fail(activity, [failed.job.call.words[0], *failed.job.tool[:1]])
        and not words.blame_cuda
    ):
        return None
    failed = (last_nvcc(activity) if words.blame_cuda else None) or failed
    if failed:
        has_another_cause = words.have_another_cause(failed.outputs)
        return None if has_another_cause else _retry(machine, settings, failed)
    # nvcc rejects an option within milliseconds, so the build files may be the only record of its command.
    latest = max((job.ended for job in activity.jobs), default=0)
    nvccs = (x for x in _recent(activity, activity.listed.compilers) if x.endswith("/nvcc"))
    if any(activity.opened[each] > latest for each in nvccs) and not words.have_another_cause():
        return _only(_check_directories(machine, settings, directories), lambda each: each.stage == "compile")
    return None


def _retry(machine: Machine, settings: Settings, failed: FailedJob) -> Report | None:
    """Check a failed call, which includes running it in a trial build."""
    job, stages = failed.job, ("compile",) if failed.call.action == "compile" else ("compile", "link")
    if not (job.is_nvcc or failed.call.action == "link"):
        return None
    report = check_calls(machine, replace(settings, runtime="elsewhere"), [job.call])
    notes = (each for each in report.findings if each.severity == "note") if report else ()
    if any(each.code == compile_failed.CODE for each in notes):  # the error is in the project's own code
        return None
    if not (report := _only(report, lambda x: x.stage in stages and (job.is_nvcc or _names_cuda(x)))):
        return None
    # The fix for a CMake build belongs in its cache.
    codes, above = {each.code for each in report.findings}, machine.fs.lineage(job.call.directory)
    top = [each for each in above if os.path.exists(f"{each}/CMakeCache.txt")][:1]
    if job.tool and not job.is_in_configure:
        report = _only(_check_directories(machine, settings, top), lambda each: each.code in codes) or report
    return _with_step(report, f"{os.path.basename(job.call.words[0])} did not write {failed.outputs[0]}")


def _check_directories(machine: Machine, settings: Settings, directories: Sequence[str]) -> Report | None:
    with suppress(CannotCheck, InputError):
        for each in directories[:1]:
            return probe_if_generated(machine, settings, read_build_dir(machine, each))
    return None


def _check_binary(
    machine: Machine, settings: Settings, activity: Activity, words: LastWords
) -> Report | None:
    """Check the program or library that was opened last, other than as a dependency."""
    disk = Disk(machine)
    paths = _recent(activity, activity.listed.binaries, is_unlimited=words.blame_cuda)
    # A linker opens libraries too.
    latest = max((job.ended for job in activity.jobs), default=0)
    files = [
        x for path in paths if activity.opened[path] > latest and isinstance(x := disk.read(path), Binary)
    ]
    needed = {name for each in files for name in each.needed}
    roots = [each for each in files if not {each.soname, each.title} & needed]
    if words.blame_cuda:  # it may have tried other backends before it gave up
        used = files
    else:
        used = roots[-1:]
        for user in used:
            used += [x for x in files if x not in used and {x.soname, x.title} & {*user.needed}]
    if not used or words.have_another_cause(each.title for each in used):
        return None
    if _may_fail(activity, [each.path for each in used]) and not words.blame_cuda:
        return None
    if any(machine.platform.driver_library in each.needed for each in used):  # it cannot load without one
        settings = replace(settings, ignore=settings.ignore - {"driver-absent"}, require_driver=True)
    hosts = [each for each in roots if each.is_program][-1:]
    checked = list(dict.fromkeys(each.path for each in (*hosts, *used)))
    report = probe_given(machine, replace(settings, expect_cuda=False), checked, None, None, False)
    has_cuda = any(map(involves_cuda, used))
    found = _only(report, lambda each: _names_cuda(each) or (has_cuda and each.code in _OF_DRIVER))
    last = next((each for each in reversed(used) if involves_cuda(each)), used[0])
    return found and _with_step(found, f"the command tried to load {last.path}")


def _check_packages(
    machine: Machine, settings: Settings, activity: Activity, words: LastWords
) -> Report | None:
    """Check the Python packages that were imported, and that the command cannot do without."""
    # Libraries often try a CUDA package, and carry on without it.
    own = script_imports(activity.listed.scripts, even_optional=words.blame_cuda)
    for site, interpreter in () if words.have_another_cause() else activity.listed.sites.items():
        inside = [each for each in activity.opened if os.path.dirname(each) == site]
        opened = map(os.path.basename, _recent(activity, inside, is_unlimited=words.blame_cuda))
        modules = {each: each.partition(".")[0] for each in opened if not each.endswith(("-info", ".pth"))}
        wanted = {each for each, name in modules.items() if name in own or words.blame(name)}
        if not wanted:
            continue
        python = read_environment(machine, interpreter)
        owners = {each.name for each in python.packages.values() if each.top_level & wanted}
        only = frozenset(owners | {modules[each] for each in wanted})
        report = probe_given(machine, replace(settings, only_packages=only), [], python, None, False)
        found = _only(report, lambda each: each.stage in ("load", "run"))
        names = [each.name for each in report.packages if each.name in only]
        if names and words.blame_cuda and not found:
            of_driver = replace(settings, ignore=settings.ignore | (CHECKS.keys() - _OF_DRIVER))
            found = _only(probe_given(machine, of_driver, [], python, None, False), bool)
        if found:
            return _with_step(found, f"the command tried to import {', '.join(names or sorted(only))}")
    return None


def _may_fail(activity: Activity, programs: Sequence[str]) -> bool:
    """Return whether a script carries on if one of these programs fails, as in `make || echo skipped`."""
    names = "|".join(re.escape(os.path.basename(each)) for each in programs)
    pattern = (
        rf"(?m)(?<![\w.-])({names})(?![\w.-])[^\n;|]*\|\|\s*(true|:|echo|printf)(?!\w)((?!&&)[^\n;])*(;|$)"
    )
    return any(re.search(pattern, each) for each in activity.listed.scripts)


def _recent(activity: Activity, paths: Sequence[str], *, is_unlimited: bool = False) -> Iterator[str]:
    """Yield those of the paths that were opened shortly before the command ended, the latest last."""
    since, wanted = 0 if is_unlimited else activity.ended - _LAST_SECONDS, set(paths)
    return (path for path, time in activity.opened.items() if path in wanted and time >= since)


def _names_cuda(finding: Finding) -> bool:
    return any(catalog.is_cuda_library(each) or "cuda" in each.lower() for each in finding.libraries)


def _only(report: Report | None, bears: Callable[[Finding], bool]) -> Report | None:
    """Return the errors that bear on the failure, with the fix unless that is also for other errors."""
    errors = [each for each in report.findings if each.severity == "error"] if report else []
    if not (report and (kept := list(filter(bears, errors)))):
        return None
    return replace(report, findings=tuple(kept), fix=report.fix if kept == errors else None)


def _with_step(report: Report, step: str) -> Report:
    first, *others = report.findings
    first = replace(first, evidence=(Evidence("observed", step), *first.evidence))
    return replace(report, findings=(first, *others))
