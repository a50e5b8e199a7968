"""Finds the compile or link that a command failed on. /proc has no exit status, so a missing output tells."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from ...builds.commands.calls import Call, parse_call
from ...errors import CannotCheck
from ...local_files import modified
from ...machine.machine import Machine
from .processes import Job, RunningCall
from .watcher import Activity

# Such a build tool may start other jobs after one has failed.
_KEEPS_GOING = re.compile(r"^\S*(ninja|cmake)| (-[a-zA-Z]*[jk]|--jobs|--keep-going)")


class FailedJob(NamedTuple):
    job: Job
    call: Call
    outputs: list[str]
    is_test: bool  # it builds nothing of the project's, so it may have been allowed to fail
    ended: float  # when the command can have learned of the failure, at the latest


def failed_job(activity: Activity) -> FailedJob | None:
    """Return the last job that failed, unless the command then went on to build or run something else."""
    failed = None
    for job in activity.jobs:
        call = _parsed(job)
        if not call or (failed and {*failed.outputs} & {*call.objects}):  # which fails for the same cause
            continue
        if new := _as_failed(job, call, activity):
            is_beside_nvcc = failed and failed.job.is_nvcc and job.began <= failed.job.ended
            failed = failed if is_beside_nvcc else new
        elif failed and job.began > failed.ended:
            failed = None
    started = max((activity.opened.get(each, 0) for each in activity.listed.binaries), default=0)
    is_link = failed and failed.call.action == "link"  # whose linker may have opened those files
    return None if failed and started > failed.ended and not is_link else failed


def with_missed_nvcc(machine: Machine, activity: Activity) -> Activity:
    """Add a script's call of nvcc, if that nvcc was started but exited before its arguments could be read."""
    words = activity.listed.nvcc_call
    if activity.has_nvcc or not (nvcc := words and machine.which(words[0])):
        return activity
    real = os.path.realpath(nvcc)
    times = [
        time for x, time in activity.opened.items() if x.endswith("/nvcc") and os.path.realpath(x) == real
    ]
    call = RunningCall(words, machine.cwd, machine.env, "")
    jobs = [*activity.jobs, *(Job(call, False, (), 0, time, time) for time in times)]
    return activity._replace(jobs=sorted(jobs, key=lambda each: each.began))


def last_nvcc(activity: Activity) -> FailedJob | None:
    """Return the last call of nvcc, if it failed."""
    calls = ((job, call) for job in reversed(activity.jobs) if job.is_nvcc and (call := _parsed(job)))
    return next((_as_failed(job, call, activity) for job, call in calls), None)


def _parsed(job: Job) -> Call | None:
    with suppress(CannotCheck):
        return parse_call(job.call.words, job.call.directory)
    return None


def _as_failed(job: Job, call: Call, activity: Activity) -> FailedJob | None:
    sources = [path for path, _ in call.sources]
    outputs = [call.output] if call.output else list(map(call.object_of, sources))
    if all(modified(each) >= activity.started and not each.startswith("/dev/") for each in outputs):
        return None
    is_of_project = any(0 < modified(each) < activity.started for each in sources)
    is_test = not is_of_project if sources else job.is_in_configure
    keeps_going = _KEEPS_GOING.search(" ".join(job.tool))
    return FailedJob(
        job, call, outputs, is_test, activity.tools_ended[job.tool_pid] if keeps_going else job.ended
    )
