"""Holds the loader and linker models against the real tools, on random worlds of small real libraries."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from pprint import pformat

from broken_rules import RULES, broken_models
from build import Builder
from draw import draw
from observe import FLAVOURS, job_for, observe_link, observe_load
from predict import Model


def compare(arguments):
    """Runs inside a mount namespace, and prints one line of JSON for each world."""
    builder, model = Builder(arguments.scratch, arguments.machine), Model()
    broken = broken_models(arguments.scratch) if arguments.break_rules else {}
    for seed in range(arguments.first, arguments.first + arguments.worlds, arguments.step):
        job = job_for(draw(seed), builder)
        job = replace(job, chroot=builder.move_under_root()) if arguments.chroot else job
        real = {"ld.so": (observe_load(job), "")}
        job = replace(job, opens=job.opens[: len(real["ld.so"][0].get("opens", ()))])  # as far as it got
        real.update((flavour, observe_link(job, flavour)) for flavour in arguments.linkers)

        def differences(model, job=job, real=real):
            for tool, (seen, said) in real.items():
                predicted = model.load(job) if tool == "ld.so" else model.linked(job, tool)
                keys = [key for key in seen if seen[key] != predicted.get(key)]
                for key in keys[:1]:
                    yield f"{tool}, {key}: really {seen[key]}, predicted {predicted.get(key)}\n{said}"

        wrong = list(differences(model))
        if wrong:
            Path(arguments.scratch, "world.txt").write_text(f"{pformat(draw(seed))}\n{pformat(job)}\n")
        caught = [rule for rule, each in broken.items() if not wrong and any(differences(each))]
        for rule in caught:
            del broken[rule]
        failing = [tool for tool, (seen, _) in real.items() if not seen.get("starts", seen.get("links"))]
        print(json.dumps({"seed": seed, "failing": failing, "wrong": wrong, "caught": caught}), flush=True)


def in_namespace(jobs, seeds):
    """Compares every `jobs`-th of the seeds."""
    with tempfile.TemporaryDirectory() as scratch:
        command = ["unshare", "-rm", sys.executable, os.path.dirname(__file__), *sys.argv[1:]]
        command += [f"--scratch={scratch}", f"--step={jobs}"]
        command += [f"--first={seeds.start}", f"--worlds={len(seeds)}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
            results = [tell(json.loads(line)) for line in worker.stdout]
    assert worker.returncode == 0, "a world could not be built or compared"
    return results


def tell(result):
    for text in result["wrong"]:
        print(f"world {result['seed']}: {text.strip()}", flush=True)
    return result


def summarise(results, arguments):
    """Returns the exit status."""
    failing = Counter(tool for result in results for tool in result["failing"])
    wrong = sum(bool(result["wrong"]) for result in results)
    print(f"{len(results)} worlds on {arguments.machine}, {wrong} with a disagreement")
    counts = (f"{failing[tool]} under {tool}" for tool in ("ld.so", *arguments.linkers))
    print(f"really failing: {', '.join(counts)}")
    missed = []
    if arguments.break_rules:
        first = {rule: result["seed"] for result in reversed(results) for rule in result["caught"]}
        missed = [rule for rule in RULES if rule not in first]
        for rule in RULES:
            print(f"  {rule}: " + (f"caught by world {first[rule]}" if rule in first else "NOT caught"))
        print(f"{len(first)} of {len(RULES)} broken rules caught")
    return int(bool(wrong or missed))


def main():
    parser = argparse.ArgumentParser(prog="python tests/models/agreement", description=__doc__)
    parser.add_argument("--worlds", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first world")
    parser.add_argument("--machine", default=os.uname().machine, help="aarch64 runs under qemu-user")
    parser.add_argument("--linkers", nargs="+", default=FLAVOURS, choices=FLAVOURS)
    parser.add_argument("--chroot", action="store_true", help="compare ld.so alone, under another root")
    parser.add_argument("--break-rules", action="store_true", help="show that wrong models are caught")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--scratch", help="work in this new folder and keep it; needs `unshare -rm`")
    parser.add_argument("--step", type=int, default=1, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.linkers = () if arguments.chroot else arguments.linkers
    if arguments.scratch:
        return compare(arguments)
    seeds = range(arguments.first, arguments.first + arguments.worlds)
    shares = [seeds[start:] for start in range(min(arguments.jobs, len(seeds)))]
    with ThreadPoolExecutor(len(shares)) as pool:
        results = [each for share in pool.map(partial(in_namespace, len(shares)), shares) for each in share]
    return summarise(sorted(results, key=lambda result: result["seed"]), arguments)


sys.exit(main())
