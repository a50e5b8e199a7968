"""Measures what the guard costs, as ratios of CPU time (children included) within one run.

Run examples/llama_server/run.py first: this uses the toolkit and the llama.cpp that it fetched.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/llama_server/work"


def usage_of(argv: Sequence[object], env: dict[str, str] | None = None) -> resource.struct_rusage:
    words = [str(word) for word in argv]
    process = subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed")
    return usage


def cpu_seconds(argv: Sequence[object], env: dict[str, str] | None = None) -> float:
    usage = usage_of(argv, env)
    return usage.ru_utime + usage.ru_stime


def compare(title: str, base: Callable[[], float], ours: Callable[[], float], rounds: int) -> None:
    """The two alternate, so that a drift in the machine's speed hits both."""
    base(), ours()
    pairs = [(base(), ours()) for _ in range(rounds)]
    ratios = [second / first for first, second in pairs]
    first, second = (statistics.median(times) for times in zip(*pairs, strict=True))
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(
        f"{title}: {statistics.median(ratios):.2f} ({spread}; {second:.2f} s against {first:.2f} s)",
        flush=True,
    )


def configure(work: Path, rounds: int) -> None:
    tools = work / "venv/bin"
    source = next(work.glob("llama_cpp_python-*/vendor/llama.cpp"), None)
    if not source:
        sys.exit(f"{work} holds no llama.cpp: run examples/llama_server/run.py first")
    module = subprocess.check_output([sys.executable, "-m", "cudaguard_build", "cmake-module"], text=True)
    env = {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}", "CUDAGUARD_REQUIRED": "ON"}
    defines = [
        "-DGGML_CUDA=ON",
        "-DCMAKE_CUDA_ARCHITECTURES=86",
        f"-DCMAKE_CUDA_COMPILER={work}/cuda/bin/nvcc",
        f"-DCUDAToolkit_ROOT={work}/cuda",
        f"-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-rpath,{work}/cuda/lib64",
    ]
    guard = f"-DCMAKE_PROJECT_INCLUDE_BEFORE={module.strip()}"
    with tempfile.TemporaryDirectory() as scratch:

        def first_configure(*arguments: str) -> float:
            shutil.rmtree(f"{scratch}/build", ignore_errors=True)
            return cpu_seconds(
                [tools / "cmake", "-S", source, "-B", f"{scratch}/build", *defines, *arguments], env
            )

        for generator in "Ninja", "Unix Makefiles":
            plain, guarded = [f"-G{generator}"], [f"-G{generator}", guard]
            title = f"guarded first configure of llama.cpp, {generator}"
            compare(title, partial(first_configure, *plain), partial(first_configure, *guarded), rounds)


def environment(python: Path, rounds: int) -> None:
    probe = [sys.executable, "-I", "-m", "cudaguard_build", "probe", "--python", python]
    importing = partial(cpu_seconds, [python, "-I", "-c", "import torch"])
    compare(
        "probe of a torch environment, against import torch", importing, partial(cpu_seconds, probe), rounds
    )
    print(f"  its peak memory: {usage_of(probe).ru_maxrss / 1024:.0f} MB")


def log_sizes() -> None:
    line = "[ 42%] Building CUDA object ggml/src/ggml-cuda/CMakeFiles/ggml-cuda.dir/mmq.cu.o\n"
    wall = "/usr/bin/ld: ../bin/libggml-cuda.so.0: undefined reference to `cudaFree@libcudart.so.13'\n"
    megabyte = (line * 99 + wall) * (1_000_000 // (len(line) * 99 + len(wall)))
    command = [sys.executable, "-I", "-m", "cudaguard_build", "diagnose", "--ignore=library-unreachable"]
    with tempfile.TemporaryDirectory() as scratch:
        cases = {
            "100 MB": (megabyte, 100),
            "1 GB": (megabyte, 1000),
            "one 100 MB line": (megabyte.replace("\n", " "), 100),
        }
        seconds = []
        for title, (text, count) in cases.items():
            with open(f"{scratch}/log", "w") as log:
                log.writelines([text] * count)
            usage = usage_of([*command, log.name])
            seconds.append(usage.ru_utime + usage.ru_stime)
            ratio, memory = seconds[-1] / seconds[0], usage.ru_maxrss / 1024
            print(
                f"diagnose of {title}: {ratio:.1f} of the first ({seconds[-1]:.1f} s, {memory:.0f} MB)",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=EXAMPLE, help="the example's folder")
    parser.add_argument("--python", type=Path, help="measure the probe of this torch environment instead")
    parser.add_argument("--logs", action="store_true", help="measure diagnose on large logs instead")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.logs:
        log_sizes()
    elif arguments.python:
        environment(arguments.python, arguments.rounds)
    else:
        configure(arguments.work.resolve(), arguments.rounds)


if __name__ == "__main__":
    main()
