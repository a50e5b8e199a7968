"""Measures what the guard costs, as ratios of CPU time (children included) within one run."""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import image
import prefix
import scaling
from bench import CHECKOUT, Bench
from timing import Command, compare, cpu_seconds, usage_of


def bare_probe(bench: Bench, rounds: int) -> None:
    doctor = [bench.environment("doctor", "cuda-doctor==0.2.0") / "cuda-doctor", "diagnose"]
    theirs = partial(cpu_seconds, doctor, bench.env, [0, 1])  # it takes the lack of a GPU for an error
    ours = [bench.cudaguard, "probe"]
    compare("bare probe, against cuda-doctor diagnose", theirs, partial(cpu_seconds, ours, bench.env), rounds)
    in_doubt = partial(cpu_seconds, ours, {**bench.env, "CUDAHOSTCXX": "g++"})
    compare("  the same where it compiles a trial kernel", theirs, in_doubt, rounds)


def torch_probe(bench: Bench, python: Path | None, rounds: int) -> None:
    python = python or bench.environment("torch", "torch==2.14.*") / "python"
    probe = [bench.cudaguard, "probe", "--python", python]
    ours = partial(cpu_seconds, probe, bench.env)
    importing = partial(cpu_seconds, [python, "-c", "import torch"], bench.env)
    compare("probe of a torch environment, against import torch", importing, ours, rounds)
    on_a_gpu = partial(cpu_seconds, [*probe, "--target-arch", "86"], bench.env)
    compare("  the same where it reads the GPU code", importing, on_a_gpu, rounds)
    extension = next(python.parents[1].glob("lib/*/site-packages/torch/_C.*.so"))
    floor = partial(cpu_seconds, ["ldd", "-r", extension], bench.env)
    compare("  the same, against ldd -r of torch's extension", floor, ours, rounds)
    print(f"  peak memory: {usage_of(probe, bench.env).ru_maxrss / 1024:.0f} MB")


def vllm_probe(bench: Bench, rounds: int) -> None:
    for version in "0.10.2", "0.36.0":
        python = bench.environment(f"vllm-{version}", f"vllm=={version}") / "python"
        probe = [bench.cudaguard, "probe", "--python", python]
        importing = partial(cpu_seconds, [python, "-c", "import vllm.platforms.cuda"], bench.with_driver)
        title = f"probe of vLLM {version}, against importing its CUDA platform"
        compare(title, importing, partial(cpu_seconds, probe, bench.with_driver), rounds)
        print(f"  peak memory: {usage_of(probe, bench.with_driver).ru_maxrss / 1024:.0f} MB")


def image_probe(bench: Bench, python: Path | None, rounds: int) -> None:
    python = python or bench.environment("torch", "torch==2.14.*") / "python"
    with tempfile.TemporaryDirectory() as scratch:
        image.probe_image([bench.cudaguard], python, Path(scratch), rounds)


def configure(bench: Bench, scratch: Path, rounds: int) -> None:
    for generator in "Ninja", "Unix Makefiles":
        arguments = ["-G", generator, "-S", bench.llama, "-DGGML_CUDA=ON"]
        _configures(bench, f"llama.cpp, {generator}", arguments, scratch, rounds)
    source = scaling.project(scratch, 3000)
    _configures(bench, "3,000 targets, Ninja", ["-GNinja", "-S", source], scratch, rounds)


def _configures(bench: Bench, title: str, arguments: Command, scratch: Path, rounds: int) -> None:
    def seconds(is_guarded: bool, is_first: bool) -> float:
        build = scratch / f"build-{is_guarded}"
        if is_first:
            shutil.rmtree(build, ignore_errors=True)
        guard = [f"-DCMAKE_PROJECT_INCLUDE_BEFORE={bench.module}"] if is_guarded else []
        return cpu_seconds(["cmake", *arguments, "-B", build, *bench.cuda_defines, *guard], bench.env)

    for what, is_first, count in ("first configure", True, rounds), ("reconfigure", False, 4 * rounds):
        plain, guarded = (partial(seconds, is_guarded, is_first) for is_guarded in (False, True))
        compare(f"guarded {what} of {title}", plain, guarded, count)


def main() -> None:
    names = ["probe", "torch", "vllm", "image", "configure"]
    names += ["targets", "packages", "directories", "logs", "run"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--work", type=Path, default=CHECKOUT / "examples/llama_server/work", metavar="DIR")
    parser.add_argument("--python", type=Path, metavar="EXE", help="of a torch environment that is there")
    parser.add_argument("--rounds", type=int, default=5, help="the short measurements get four times as many")
    arguments = parser.parse_args()
    bench, rounds = Bench(arguments.work.resolve()), arguments.rounds
    python = arguments.python and arguments.python.absolute()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        measurements = {
            "probe": partial(bare_probe, bench, 4 * rounds),
            "torch": partial(torch_probe, bench, python, 4 * rounds),
            "vllm": partial(vllm_probe, bench, 2 * rounds),
            "image": partial(image_probe, bench, python, rounds),
            "configure": partial(configure, bench, scratch, rounds),
            "targets": partial(scaling.targets, bench, scratch, rounds),
            "packages": partial(scaling.packages, bench, scratch, rounds),
            "directories": partial(scaling.directories, bench, scratch, rounds),
            "logs": partial(scaling.logs, bench, scratch, rounds),
            "run": partial(prefix.run_prefix, bench, scratch),
        }
        for name in arguments.only:
            measurements[name]()


if __name__ == "__main__":
    main()
