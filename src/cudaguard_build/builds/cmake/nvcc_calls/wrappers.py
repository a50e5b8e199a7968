"""Asks a wrapper of nvcc, such as Kokkos's, what it would run.

It is given an empty file, with --dryrun in NVCC_APPEND_FLAGS. nvcc reads that however it is called, and then
prints its own directory and each of its steps.
"""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from ....architectures import from_nvcc_flags, without_architectures
from ....local_files import read_bytes, temporary_dir
from ....machine.compiler_arguments import COMPILER_CACHES
from ....machine.machine import Machine
from ....machine.nvcc_config import Route
from .call import NAMES_NVCC, NvccCall

_SAFE_ARCH = "-arch=sm_80"  # supported by every nvcc since CUDA 11
_PASSED_ON = re.compile(
    r"--?(arch|gencode|code|generate-code|gpu-\w+|ccbin|cudart|x|allow-unsupported-\w+)(=|$)"
)
_REFUSED = re.compile(r"Unsupported gpu architecture '(?:sm|compute)_(\w+)'")


def may_be_a_wrapper(command: Sequence[str]) -> bool:
    """Return whether a compile or link, up to its options, starts with more than a plain compiler."""
    programs = [word for word in _without_caches(command) if not word.startswith("-")]
    is_named = any(map(NAMES_NVCC.fullmatch, programs))
    return is_named or len(programs) > 1 or any(read_bytes(each, 2) == b"#!" for each in programs)


def wrapped_compile(
    machine: Machine, command: Sequence[str], flags: Sequence[str], owner: str
) -> NvccCall | None:
    """Return the call of nvcc that a command makes for a C++ source, or None if it makes none."""
    printed, refused = _dry_run(machine, command, flags, ["-c", "empty.cpp", "-o", "empty.o"])
    here = re.search(r"^#\$ _HERE_=(.*)", printed, re.MULTILINE)
    preprocess = re.search(r"^#\$ (.*?) -D__(?:NV_|CUDA_ARCH).* -E .*", printed, re.MULTILINE)
    if not (here and preprocess):
        return None
    own = [*flags, "-ccbin", shlex.split(preprocess[1])[0]]
    own += ["-allow-unsupported-compiler"] if "__NV_NO_HOST_COMPILER_CHECK" in preprocess[0] else []
    if refused or not any(from_nvcc_flags(" ".join(flags))):  # the wrapper may have chosen it
        chosen = re.findall(r"(\d+)0\b", "".join(re.findall(r"__CUDA_ARCH_LIST__=(\S+)", preprocess[0])))
        own += (f"-arch=sm_{each}" for each in ([refused] if refused else chosen))
    return NvccCall(Route.WRAPPER, owner, f"{here[1]}/nvcc", tuple(own))


def wrapped_link(
    machine: Machine, command: Sequence[str], flags: Sequence[str]
) -> tuple[str, list[str]] | None:
    """Return the compiler that nvcc would link with, and the options that it adds. None means no nvcc."""
    defines = [flag for flag in flags if flag.startswith("-D")]
    printed, _ = _dry_run(machine, [*command, *defines], flags, ["empty.o", "-o", "empty"])
    if not (link := re.search(r"^#\$ (.* -Wl,--start-group .*)", printed, re.MULTILINE)):
        return None
    program, *words = shlex.split(link[1])
    return machine.which(program) or program, [word for word in words if word.startswith(("-L", "-l"))]


def _dry_run(
    machine: Machine, command: Sequence[str], flags: Sequence[str], files: list[str]
) -> tuple[str, str]:
    """Return what nvcc prints, and the architecture that it has refused on the first try, if any."""
    options = [
        flag
        for before, flag in pairwise(("", *flags))
        if _PASSED_ON.match(flag) or (_PASSED_ON.fullmatch(before) and not flag.startswith("-"))
    ]
    # A launcher may depend on a define, as Kokkos's does. Other defines would cost one run for each target.
    command = [word for word in _without_caches(command) if not word.startswith("-D") or "=" not in word]
    command = [word for word in command if not word.endswith("_EXPORTS")]
    printed = _ask(machine, (*command, *options, *files), "")
    if not (refused := _REFUSED.search(printed)):
        return printed, ""
    retry = (*command, *without_architectures(options), _SAFE_ARCH, *files)
    return _ask(machine, retry, _SAFE_ARCH), refused[1]


def _ask(machine: Machine, command: tuple[str, ...], more: str) -> str:
    key = command, frozenset(machine.env.items())
    if key not in machine.answers:
        appended = f"{machine.env.get('NVCC_APPEND_FLAGS', '')} --dryrun {more}".strip()
        with temporary_dir() as directory:
            for name in "empty.cpp", "empty.o":
                open(f"{directory}/{name}", "x").close()
            paths = [f"{directory}/{word}" if word.partition(".")[0] == "empty" else word for word in command]
            done = machine.changed({"NVCC_APPEND_FLAGS": appended, "LC_ALL": "C"}).run(paths)
        machine.answers[key] = done.stderr + done.stdout
    return str(machine.answers[key])


def _without_caches(command: Sequence[str]) -> list[str]:
    return [word for word in command if os.path.basename(word) not in COMPILER_CACHES]
