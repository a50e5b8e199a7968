"""What `cudaguard run` adds to a build that prints much."""

from pathlib import Path

from bench import Bench
from timing import Command, cpu_seconds, usage_of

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


def run_prefix(bench: Bench, scratch: Path) -> None:
    """Print the CPU time of `run` and its build, against that of the build inside it.

    Both come from one execution, since two builds differ by more than `run` costs.
    """
    build, prefix = _makefile(scratch / "noisy", 100), [bench.cudaguard, "run", "--"]
    times, log = scratch / "times", scratch / "log"
    timed = ["bash", "-c", 'TIMEFORMAT="%U %S"; { time "$@" 2>&1; } 2>"$0"', times, *build]
    whole = cpu_seconds(["sh", "-c", '"$@" >"$0"', log, *prefix, *timed], bench.env)
    inner = sum(map(float, times.read_text().split()))
    title = f"run of a build that prints {log.stat().st_size / 1e6:.0f} MB"
    print(f"{title}: {whole / inner:.3f} ({whole:.2f} s against {inner:.2f} s)")
    for megabytes in 10, 1000:
        talk = ["sh", "-c", f"yes 'a.cpp:1: error: this line is worth keeping' | head -c {megabytes}MB"]
        peak = usage_of([*prefix, *talk], bench.env).ru_maxrss / 1024
        print(f"  peak memory for {megabytes} MB: {peak:.0f} MB")
