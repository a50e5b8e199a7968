"""Draws worlds, and compares the files that the model takes with those of a real process. Runs on Windows."""

import collections
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cudaguard_build.machine.files import Disk
from cudaguard_build.machine.rules import RuleKind
from cudaguard_build.platforms.local import local_machine
from cudaguard_build.platforms.windows.files import DllFiles
from cudaguard_build.platforms.windows.loader import DllProcess, Flags
from cudaguard_build.platforms.windows.system_dlls import system_dirs

NAMES = "one", "two", "three", "four"
FOLDERS = "program", "own", "added", "chosen", "working", "path 1", "path 2", "working/relative"
RULES = [RuleKind.PROGRAM_DIR, RuleKind.DLL_DIR, RuleKind.ADDED_DIR, RuleKind.SYSTEM]
RULES += [RuleKind.WORKING_DIR, RuleKind.PATH]


class World(NamedTuple):
    root: Path
    files: dict  # each with the file of the pool that it is a copy of
    path: str
    flags: Flags
    opened: str  # a path, a name, or nothing
    added: str
    chosen: str
    has_default_dirs: bool


def draw(chance, pool, root, system):
    def in_any_case(name):
        return chance.choice([name, name, name.upper(), name.title()])

    def variant(name):
        return chance.choice(sorted(pool.glob(f"{name}*/{name}.*")))

    files = {root / "program/opener.exe": chance.choice([pool / "opener/opener.exe", variant("opener")])}
    share = chance.choice([0.15, 0.3, 0.5])
    for folder in *(root / each for each in FOLDERS), *system:
        for name in (each for each in NAMES if chance.random() < share / (1 + (folder in system))):
            is_32_bit = chance.random() < 0.08
            files[folder / in_any_case(f"{name}.dll")] = pool / "x86.dll" if is_32_bit else variant(name)
    entries = [in_any_case(str(root / "path 1")), f"{root / 'path 2'}\\", "relative", str(root / "gone")]
    entries += [f'"{root / "added"}"', str(root / "own").replace("\\", "/")]
    path = ";".join(chance.sample(entries, chance.randint(1, len(entries))))
    flags, has_default_dirs = chance.choice(list(Flags)), chance.random() < 0.15
    opened = chance.choice(["", "by name", "by path", "by path"])
    if opened == "by path" or flags in (Flags.ALTERED_SEARCH_PATH, Flags.DLL_LOAD_DIR):
        files = {
            x: source for x, source in files.items() if str(x).lower() != str(root / "own/one.dll").lower()
        }
        files[root / "own/one.dll"] = variant("one")
        opened = str(root / "own/one.dll")
    elif opened:
        opened = in_any_case("one.dll")
    # Windows leaves the order of several added folders open, and SetDllDirectory's counts as one.
    added, chosen = chance.choice([("", ""), (str(root / "added"), ""), ("", str(root / "chosen"))])
    return World(root, files, path, flags, opened, added, chosen, has_default_dirs)


def observe(world):
    words = [str(world.flags.value), world.opened, world.added, world.chosen, "x" * world.has_default_dirs]
    env = {**os.environ, "PATH": world.path}
    command = [world.root / "program/opener.exe", *words]
    done = subprocess.run(
        command, env=env, cwd=world.root / "working", input="", capture_output=True, text=True
    )
    return (
        None if done.returncode else {os.path.normcase(os.path.normpath(x)) for x in done.stdout.splitlines()}
    )


def predict(world, kind=DllProcess):
    """Return the first loaded DLL of each name, or None for a failure, and the rules that found them."""
    files, host = (
        DllFiles(Disk(local_machine(os.environ))),
        replace(local_machine({**os.environ, "PATH": world.path}), cwd=str(world.root / "working")),
    )
    program = files.open(str(world.root / "program/opener.exe"))
    process = kind(host, files, program)
    loads = [process.started]
    if world.added:
        process.add_dll_directory(world.added)
    process.dll_directory, process.has_default_dirs = world.chosen or None, world.has_default_dirs
    if os.path.isabs(world.opened):
        loads.append(process.dlopen(files.open(world.opened), flags=world.flags))
    elif world.opened:
        loads.append(process.dlopen_name(world.opened, program, flags=world.flags))
    if not all(each.works for each in loads):
        return None, []
    searches = [process.find(f"{x}.dll", program) for x in NAMES if process.has_loaded(f"{x}.dll")]
    return {os.path.normcase(each.found.path) for each in searches}, [each.rule.kind for each in searches]


def with_last(rule):
    """Return a wrong model, which goes by one rule only after all others."""

    class Wrong(DllProcess):
        def _order(self, *arguments):
            places = list(super()._order(*arguments))
            return iter(sorted(places, key=lambda place: (place[0] is rule) != (rule is RuleKind.PATH)))

    return Wrong


def main(home, count, seed, *options):
    system = list(map(Path, system_dirs(local_machine(os.environ)))) if "--system-folders" in options else []
    disagreements, failures, used, caught = 0, 0, collections.Counter(), set()
    for number in range(int(seed), int(seed) + int(count)):
        world = draw(random.Random(number), Path(home, "pool"), Path(home, f"world {number}"), system)
        for folder in *FOLDERS, *system:
            (world.root / folder).mkdir(parents=True, exist_ok=True)
        try:
            for place, source in world.files.items():
                shutil.copy(source, place)
            real, (predicted, rules) = observe(world), predict(world)
            caught |= {x for x in RULES if x not in caught and predict(world, with_last(x))[0] != real}
        finally:
            for place in world.files:
                place.unlink(missing_ok=True)
        shutil.rmtree(world.root)
        failures += real is None
        used.update(rules)
        if real != predicted:
            disagreements += 1
            print(f"world {number}: {world}\n  real {real}\n  predicted {predicted}")
    print(f"{count} worlds, {disagreements} with a disagreement; the load fails in {failures}")
    print("found through:", ", ".join(f"{rule.value} {used[rule]}" for rule in RULES))
    print(f"{len(caught)} of {len(RULES)} wrong orders caught")
    print("not caught:", ", ".join(rule.value for rule in RULES if rule not in caught) or "none")
    return int(disagreements > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
