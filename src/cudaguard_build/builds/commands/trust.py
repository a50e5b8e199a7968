"""Decides whether the tools of a command may be run, when only a saved dry run names them."""

import os
import re

from ...errors import CannotCheck
from ...local_files import read_bytes
from ...machine.compiler_arguments import host_compiler_in
from ...machine.machine import Machine
from ...machine.toolkits import find_nvcc
from .calls import Call

_LOADS_CODE = re.compile(
    r"(?:^|[,=\s])(?:-B(?!static|dynamic|symbolic)|-?-specs|-wrapper|-f(?:pass-)?plugin|-?-plugin|-load\b"
    r"|--ld-path|-fuse-ld=\S*/|--config|-arbin|--archiver-binary|--gcc-toolchain|--prefix|@)"
)
_SHELL_SYNTAX = re.compile(r"[;&|<>\n]")


def require_installed_tools(machine: Machine, call: Call) -> None:
    """Raise CannotCheck unless a call would run nothing but an installed toolchain."""
    if any(_LOADS_CODE.search(x) or (call.is_nvcc and _SHELL_SYNTAX.search(x)) for x in call.arguments):
        raise CannotCheck("its command has an option that may run another program")
    for named in filter(None, (*call.launcher, call.program, host_compiler_in(call.arguments))):
        path = os.path.join(call.directory, named)
        path = f"{path}/gcc" if os.path.isdir(path) else path
        if "/" in named and os.path.exists(path) and not _is_installed(machine, path, call.directory):
            raise CannotCheck(f"cudaguard runs {named} only if its directory is on PATH")


def _is_installed(machine: Machine, path: str, directory: str) -> bool:
    """Return whether the environment leads to a program, or it is a complete compiler outside the project."""
    known = [*machine.program_dirs(), *(os.path.dirname(each.nvcc) for each in find_nvcc(machine))]
    if os.path.realpath(os.path.dirname(path)) in map(os.path.realpath, known):
        return True
    real = os.path.realpath(path)
    if any(real.startswith(f"{os.path.realpath(each)}/") for each in (machine.cwd, directory)):
        return False
    home = os.path.dirname(real)
    has_parts = os.path.exists(f"{home}/nvcc.profile") or os.path.isdir(f"{home}/../lib/gcc")
    is_compiler = re.search(r"nvcc$|(gcc|[gc]\+\+)(-[\d.]+)?$", real)
    return bool(has_parts and is_compiler) and read_bytes(real, 4) == b"\x7fELF"
