"""CPU time, children included, and ratios of it."""

import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence

Command = Sequence[object]


def usage_of(
    argv: Command, env: Mapping[str, str] | None = None, statuses: Sequence[int] = (0,)
) -> resource.struct_rusage:
    words = [str(word) for word in argv]
    process = subprocess.Popen(words, env=env, cwd="/", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"{' '.join(words)} failed")
    return usage


def cpu_seconds(argv: Command, env: Mapping[str, str] | None = None, statuses: Sequence[int] = (0,)) -> float:
    usage = usage_of(argv, env, statuses)
    return usage.ru_utime + usage.ru_stime


def compare(title: str, base: Callable[[], float], ours: Callable[[], float], rounds: int) -> None:
    """The two alternate, so that a drift in the machine's speed hits both."""
    base(), ours()
    pairs = [(base(), ours()) for _ in range(rounds)]
    ratios = [second / first for first, second in pairs]
    first, second = (statistics.median(times) for times in zip(*pairs, strict=True))
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}; {second:.2f} s against {first:.2f} s"
    print(f"{title}: {statistics.median(ratios):.2f} ({spread})", flush=True)
