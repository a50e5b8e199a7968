"""The running CMake that called the guard, as /proc shows it."""

import math
import os
import time

from ...host import Host, list_folder, read_text
from ...records import record
from .presets import Preset, read_preset


@record(frozen=True)
class Caller:
    host: Host  # with the environment that a build would get
    preset: Preset | None = None
    overrides: tuple[str, ...] = ()  # the user's -D that beat the preset, to repeat with it
    holds_a_lock: bool = False
    started: float = math.inf


def read_caller(host: Host, process: str, source: str) -> Caller:
    """`process` is CMake's folder under /proc.

    Our own environment holds whatever the project leaked with set(ENV{}), which no build will see. The
    one that CMake started with lacks only what a preset added. It may hold secrets, so it stays in memory.
    """
    arguments = read_text(f"{process}/cmdline").split("\0")
    entries = read_text(f"{process}/environ").split("\0")
    started_with = {name: value for name, _, value in (entry.partition("=") for entry in entries) if name}
    names = _values("--preset", arguments)
    preset = read_preset(source, names[-1].removeprefix("=")) if names else None
    caller = Host(started_with or host.env, host.cwd, host.root)
    overrides: tuple[str, ...] = ()
    if preset:
        caller = caller.changed({name: host.env.get(name) for name in preset.environment})
        defines = _values("-D", arguments)
        overrides = tuple(f"-D{each}" for each in defines if _variable(each) in preset.variables)
    descriptions = (
        read_text(os.path.join(process, "fdinfo", each)) for each in list_folder(f"{process}/fdinfo")
    )
    holds_a_lock = any("\nlock:" in text for text in descriptions)
    return Caller(caller, preset, overrides, holds_a_lock, _start_time(process))


def _start_time(process: str) -> float:
    """Field 22 of proc_pid_stat(5). A little early, since the clock of file times is a coarse one."""
    ticks = read_text(f"{process}/stat").rpartition(")")[2].split()[19:20]
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return booted + int(ticks[0]) / os.sysconf("SC_CLK_TCK") - 0.02 if ticks else math.inf


def _values(option: str, arguments: list[str]) -> list[str]:
    pairs = zip(arguments, [*arguments[1:], ""], strict=True)
    return [word.removeprefix(option) or following for word, following in pairs if word.startswith(option)]


def _variable(define: str) -> str:
    return define.partition("=")[0].partition(":")[0]
