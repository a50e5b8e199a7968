"""The verdicts on the CMake configures below a command, once it has exited."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...errors import InputError
from ...host import Host, modified
from ...inputs.cmake.build_dir import read_build_folder
from ...logs.clue import Clue
from ...protocol import File
from ...run_journal import VERDICTS, Entry, fingerprint
from .build_tools import folder_of_command
from .generated_files import check_generated_files

_CUDA_ENTRIES = ("CUDA_CUDART", "CUDA_CUDART_LIBRARY", "CUDA_NVCC_EXECUTABLE")
_SHOW_NVCC = ("nvcc", "nvcc-on-path", "torch-build")


def unreached_configures(host: Host, clues: Sequence[Clue], since: int) -> Iterator[Entry]:
    """Yield the build directories that the output names, if the command itself has written them."""
    for path in (host.absolute(each.detail) for each in clues if each.kind == "build-folder"):
        if modified(f"{path}/CMakeFiles/cmake.check_cache") >= since:
            yield Entry("configured", os.path.realpath(path))


def verdicts(
    host: Host, command: Sequence[str], entries: Sequence[Entry], since: int, *, checks: bool
) -> Iterator[Entry]:
    """Yield the last verdict on each build directory. With `checks`, one that has none is checked now."""
    latest = {each.path: each for each in entries if each.kind in ("configured", "deferred", *VERDICTS)}
    for entry in latest.values():
        if entry.kind in VERDICTS:
            yield entry
        elif checks and (entry.kind == "deferred" or _was_unguarded(host, entry.path, since)):
            # A script, a preset or a superbuild may have given the build variables of its own.
            can_stop = _configures(host, command, entry.path) or entry.environment == fingerprint(host.env)
            if verdict := check_generated_files(host, entry, can_stop=can_stop):
                yield verdict
            elif entry.kind == "deferred":
                yield Entry("warned", entry.path, "not checked: the build files are missing or out of date")


def without_cuda(host: Host, entries: Sequence[Entry], clues: Sequence[Clue]) -> list[str]:
    """Return the build directories that lack the expected CUDA, unless the command has used it elsewhere."""
    cpu_only = dict.fromkeys(each.path for each in entries if each.kind == "cpu-only")
    others = (each for each in entries if each.kind != "made" and each.path not in cpu_only)
    if not cpu_only or any(each.kind in _SHOW_NVCC for each in clues):
        return []
    has_cuda = any(each.kind in ("deferred", *VERDICTS) or _uses_cuda(host, each.path) for each in others)
    return [] if has_cuda else list(cpu_only)


def _configures(host: Host, command: Sequence[str], path: str) -> bool:
    """Return whether the command itself configures this directory, without a preset."""
    if any(word.startswith(("--preset", "--workflow")) for word in command):
        return False
    use = folder_of_command(host, command)
    return bool(use and use.configures and os.path.realpath(use.folder) == path)


def _was_unguarded(host: Host, path: str, since: int) -> bool:
    """Return whether a build with CUDA was configured without the guard, rather than with it off."""
    return modified(File.REACHED.under(path)) < since and _uses_cuda(host, path)


def _uses_cuda(host: Host, path: str) -> bool:
    with suppress(InputError):
        folder = read_build_folder(host, path)
        return bool(folder.language_facts("CUDA").get("COMPILER")) or any(map(folder.value, _CUDA_ENTRIES))
    return False
