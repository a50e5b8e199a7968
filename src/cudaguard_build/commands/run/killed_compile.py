"""Explains a CUDA build that ran out of memory, and chooses a job count that fits."""

import os
import re
from collections.abc import Sequence

from ...checks.compile_killed import CODE
from ...fixes.plan import FixPlan, assignments
from ...fixes.shell import format_fix
from ...machine.machine import Machine
from ...report import Evidence, Finding, Report
from ...settings import Settings
from .install_command import guarded, read_install_command
from .memory import usable_memory
from .processes import Job
from .watcher import Activity

_GIB = 1 << 30
# A job that was killed had not reached its peak, so these are the least that one is taken to need.
_JOB_BYTES, _TORCH_JOB_BYTES, _HEADROOM = 2 * _GIB, 4 * _GIB, 1.5
_JOBS_OPTION = re.compile(r"(?:(-[BkrRsSwev]+)j|-j|--jobs|--parallel)=?(\d*)")
_VARIABLES = {"cmake": "CMAKE_BUILD_PARALLEL_LEVEL", "cargo": "CARGO_BUILD_JOBS"}
_SMALLER_JOBS = "build for fewer GPU architectures, lower nvcc's --threads, or add memory or swap"


def explain_kill(machine: Machine, settings: Settings, command: Sequence[str], activity: Activity) -> Report:
    """Return the report on a build in which the kernel has killed a compiler."""
    jobs, at_once, memory = activity.jobs, activity.most_at_once, usable_memory()
    largest = max((each.memory for each in jobs), default=0)
    is_torch = any(word.startswith("-DTORCH_EXTENSION_NAME=") for job in jobs for word in job.call.words)
    needed = max(int(largest * _HEADROOM), _TORCH_JOB_BYTES if is_torch else _JOB_BYTES)
    evidence = [Evidence("kernel", f"out-of-memory kills during the command: {activity.oom_kills}")]
    if memory:
        whose = ", the limit of this container or cgroup" if memory.is_limit else " available"
        evidence.append(Evidence("memory", _size(memory.size) + whose))
    if largest:
        evidence.append(Evidence("jobs", f"up to {at_once} at once; the largest reached {_size(largest)}"))
    ways, fix = [_SMALLER_JOBS], None
    if at_once != 1:
        count = memory.size // needed if memory else 1
        count = max(1, min(count, at_once // 2 or count))
        summary = (
            f"run {count} job{'s' * (count > 1)} at a time, which allows {_size(needed)} or more for each"
        )
        summary = summary if memory and memory.size >= needed else "run one job at a time"
        tool = _tool(jobs) or tuple(command)
        if plan := _plan(machine, command, tool, count, summary, is_torch=is_torch):
            fix = format_fix(plan, settings.shell, machine.env)
        else:
            where = f"where the build runs {os.path.basename(tool[0])}" if _tool(jobs) else "for example"
            ways.insert(0, f"{summary}: {where}, pass -j{count}")
    message = "the build ran out of memory, and the kernel killed a compiler"
    finding = Finding(CODE, "error", "compile", message, tuple(evidence), alternatives=tuple(ways))
    return Report("", findings=(finding,), fix=fix)


def _tool(jobs: Sequence[Job]) -> tuple[str, ...]:
    return next((each.tool for each in reversed(jobs) if each.tool and not each.is_in_configure), ())


def _plan(
    machine: Machine, command: Sequence[str], tool: Sequence[str], count: int, summary: str, *, is_torch: bool
) -> FixPlan | None:
    """Return the fix, or None where only a change to the user's script can set the count."""
    name = os.path.basename(tool[0])
    is_direct = name == os.path.basename(command[0]) and list(tool[1:]) == list(command[1:])
    if is_direct and name in ("make", "gmake", "ninja", *_VARIABLES):
        retry = guarded(machine, _with_jobs(command, count))
        return FixPlan((), summary, (), commands=(retry,)) if retry else None
    if is_torch or read_install_command(machine, command):  # setup.py may turn either one into -j
        variables = ["MAX_JOBS"] if is_torch else ["MAX_JOBS", _VARIABLES["cmake"]]
    elif name in _VARIABLES and not any(map(_JOBS_OPTION.fullmatch, tool)):
        variables = [_VARIABLES[name]]
    else:
        return None
    return FixPlan(
        (), summary, (), assignments=assignments(machine.env, dict.fromkeys(variables, str(count)))
    )


def _with_jobs(command: Sequence[str], count: int) -> list[str]:
    """Return a build tool's command with this job count in place of its own."""
    words: list[str] = []
    is_value = False
    for word in command:
        if option := _JOBS_OPTION.fullmatch(word):
            words += filter(None, [option[1]])
        elif not (is_value and word.isdigit()):
            words.append(word)
        is_value = bool(option and not option[2])
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], f"-j{count}", *words[end:]]


def _size(size: int) -> str:
    return f"{size / _GIB:.1f} GiB" if size >= _GIB else f"{size >> 20} MiB"
