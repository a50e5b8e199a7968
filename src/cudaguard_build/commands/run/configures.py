"""Collects the verdicts on the CMake configures that a command ran, once it has exited."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...cmake_files.build_dir import read_build_dir
from ...errors import InputError
from ...local_files import modified
from ...logs.clue import Clue
from ...machine.machine import Machine
from ...protocol import File
from ...run_journal import VERDICTS, Entry, fingerprint
from .build_tools import dir_of_command
from .generated_files import check_generated_files

_CUDA_ENTRIES = ("CUDA_CUDART", "CUDA_CUDART_LIBRARY", "CUDA_NVCC_EXECUTABLE")
_SHOW_NVCC = ("nvcc", "nvcc-on-path", "torch-build")


def unreached_configures(machine: Machine, clues: Sequence[Clue], since: int) -> Iterator[Entry]:
    """Yield the build directories that the output names, if the command itself has written them."""
    for path in (machine.absolute(each.detail) for each in clues if each.kind == "build-folder"):
        if modified(f"{path}/CMakeFiles/cmake.check_cache") >= since:
            yield Entry("configured", os.path.realpath(path))


def verdicts(
    machine: Machine, command: Sequence[str], entries: Sequence[Entry], since: int, *, checks: bool
) -> Iterator[Entry]:
    """Yield the last verdict on each build directory. With `checks`, one that has none is checked now."""
    latest = {each.path: each for each in entries if each.kind in ("configured", "deferred", *VERDICTS)}
    for entry in latest.values():
        if entry.kind in VERDICTS:
            yield entry
        elif checks and (entry.kind == "deferred" or _was_unguarded(machine, entry.path, since)):
            # A script, a preset or a superbuild may have given the build variables of its own.
            is_direct = _configures(machine, command, entry.path)
            can_stop = is_direct or entry.environment == fingerprint(machine.env)
            if verdict := check_generated_files(machine, entry, can_stop=can_stop):
                yield verdict
            elif entry.kind == "deferred":
                yield Entry("warned", entry.path, "not checked: the build files are missing or out of date")


def without_cuda(machine: Machine, entries: Sequence[Entry], clues: Sequence[Clue]) -> list[str]:
    """Return the build directories that lack the expected CUDA, unless the command has used it elsewhere."""
    cpu_only = dict.fromkeys(each.path for each in entries if each.kind == "cpu-only")
    others = (each for each in entries if each.kind != "made" and each.path not in cpu_only)
    if not cpu_only or any(each.kind in _SHOW_NVCC for each in clues):
        return []
    has_cuda = any(each.kind in ("deferred", *VERDICTS) or _uses_cuda(machine, each.path) for each in others)
    return [] if has_cuda else list(cpu_only)


def _configures(machine: Machine, command: Sequence[str], path: str) -> bool:
    """Return whether the command itself configures this directory, without a preset."""
    if any(word.startswith(("--preset", "--workflow")) for word in command):
        return False
    use = dir_of_command(machine, command)
    return bool(use and use.configures and os.path.realpath(use.directory) == path)


def _was_unguarded(machine: Machine, path: str, since: int) -> bool:
    """Return whether a build with CUDA was configured without the guard, rather than with it off."""
    return modified(File.REACHED.under(path)) < since and _uses_cuda(machine, path)


def _uses_cuda(machine: Machine, path: str) -> bool:
    with suppress(InputError):
        directory = read_build_dir(machine, path)
        compiler = directory.language_facts("CUDA").get("COMPILER")
        return bool(compiler) or any(map(directory.value, _CUDA_ENTRIES))
    return False
