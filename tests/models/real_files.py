"""Holds the loader model, and the verdict of `probe`, against `ldd -r` on every ELF file in some folders."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import cudaguard_build
from cudaguard_build.filesystem import LOCAL
from cudaguard_build.formats.elf.binary import Binary
from cudaguard_build.formats.elf.read import read_binary
from cudaguard_build.machine.files import Disk, Files
from cudaguard_build.platforms.linux.glibc import INTERPRETERS, read_glibc
from cudaguard_build.platforms.linux.loader import Loader, Process
from cudaguard_build.platforms.local import local_machine

MACHINE = os.uname().machine
HOST = local_machine({"PATH": "/nowhere"})


def dynamic_files(folders):
    """Those that this machine's ld.so would load, each once."""
    paths = (f"{parent}/{name}" for top in folders for parent, _, names in os.walk(top) for name in names)
    for path in dict.fromkeys(os.path.realpath(path) for path in paths):
        binary = read_binary(LOCAL, path)
        is_ours = isinstance(binary, Binary) and binary.arch == MACHINE and binary.needed
        if is_ours and binary.interpreter in (None, INTERPRETERS[MACHINE]):
            yield path


def observe(path):
    """This is what `ldd -r` runs."""
    env = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
    done = subprocess.run([INTERPRETERS[MACHINE], path], env=env, cwd="/", capture_output=True, text=True)
    said = done.stdout + done.stderr
    found = re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", said, re.MULTILINE)
    return summary(
        path,
        found,
        absent=re.findall(r"^\t(\S+) => not found", said, re.MULTILINE),
        versions=re.findall(r"(?<!weak )version `(\S+)' not found", said),
        symbols=re.findall(r"undefined symbol: ([^\s,]+)", said),
    )


def predict(path):
    files = Files(Disk(HOST))
    process = Process(Loader(HOST, files, read_glibc(HOST, MACHINE)), files.open(path))
    unbound = process.started.unbound
    return summary(
        path,
        process.paths(),
        absent=[search.name for search in process.started.failed],
        versions=[each.version for each in unbound if not each.symbol],
        symbols=[each.symbol for each in unbound if each.symbol],
    )


def summary(path, found, absent, versions, symbols):
    """A real start ends at an absent library or version, so what `ldd` says beyond that is left out."""
    if absent:
        return {"first absent": {absent[0]}}
    files = set(map(os.path.realpath, [*found, path, INTERPRETERS[MACHINE]]))
    return {
        "files": files,
        "lacks versions": bool(versions),
        "undefined": set() if versions else set(symbols),
    }


def compare(path):
    """Whether the file really fails, and the disagreements."""
    real, predicted = observe(path), predict(path)
    wrong = [
        f"{path}: {key}: really {real.get(key)}, predicted {predicted.get(key)}"
        for key in {**real, **predicted}
        if real.get(key) != predicted.get(key)
    ]
    fails = any(real.get(key) for key in ("first absent", "lacks versions", "undefined"))
    report = None if fails else cudaguard_build.probe(path, env=HOST.env)
    alarms = [each for each in report.findings if each.severity != "note"] if report else []
    return fails, wrong + [f"{path}: false alarm: {each.message}" for each in alarms]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    paths = list(dynamic_files(parser.parse_args().folders))
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(compare, paths, chunksize=8))
    wrong = [texts for _, texts in results if texts]
    for texts in wrong:
        print("\n".join(texts))
    failing = sum(fails for fails, _ in results)
    print(f"{len(paths)} files, {failing} failing `ldd -r`, {len(wrong)} with a disagreement or false alarm")
    return int(bool(wrong) or not paths)


if __name__ == "__main__":
    sys.exit(main())
