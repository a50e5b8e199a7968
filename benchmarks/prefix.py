"""What `cudaguard run` adds to a build that prints much."""

import subprocess
import time
from functools import partial
from pathlib import Path

from bench import Bench
from timing import Command, compare, cpu_seconds, usage_of

_SOURCES = 200


def _makefile(folder: Path, megabytes: int) -> Command:
    """Return the command of a real build in which each source prints its share of the warnings."""
    folder.mkdir()
    warning = f'#pragma GCC warning "{"this line is as long as one about a template " * 5}"\n'
    # gcc prints the text, and then quotes and underlines it.
    repeats = megabytes * 1_000_000 // _SOURCES // (3 * len(warning))
    (folder / "noisy.cpp").write_text(f"#include <string>\n{warning * repeats}std::string text;\n")
    objects = " ".join(f"{n}.o" for n in range(_SOURCES))
    rule = "%.o:\n\tg++ -c noisy.cpp -o /dev/null 2>&1\n"
    (folder / "Makefile").write_text(f".PHONY: all\nall: {objects}\n{rule}")
    return ["make", "-j2", "-C", folder]


def _wall_seconds(bench: Bench, argv: Command) -> float:
    start = time.perf_counter()
    usage_of(argv, bench.env)
    return time.perf_counter() - start


def run_prefix(bench: Bench, scratch: Path, rounds: int) -> None:
    build, prefix = _makefile(scratch / "noisy", 100), [bench.cudaguard, "run", "--"]
    printed = len(subprocess.check_output(list(map(str, build)), env=bench.env))
    # Both sides write into a pipe, as they do in CI.
    plain, guarded = (["sh", "-c", '"$@" | cat', "sh", *start, *build] for start in ([], prefix))
    title = f"run of a build that prints {printed / 1e6:.0f} MB"
    seconds = partial(cpu_seconds, env=bench.env)
    compare(f"{title}, CPU time", partial(seconds, plain), partial(seconds, guarded), rounds)
    seconds = partial(_wall_seconds, bench)
    compare(f"{title}, wall time", partial(seconds, plain), partial(seconds, guarded), rounds)
    for megabytes in 10, 1000:
        talk = ["sh", "-c", f"yes 'a.cpp:1: error: this line is worth keeping' | head -c {megabytes}MB"]
        peak = usage_of([*prefix, *talk], bench.env).ru_maxrss / 1024
        print(f"  peak memory for {megabytes} MB: {peak:.0f} MB")
