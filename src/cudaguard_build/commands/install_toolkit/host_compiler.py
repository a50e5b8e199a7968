"""Gives an installed toolkit a GCC that its nvcc accepts."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...catalog import newest_gcc
from ...machine.host_compiler import HostCompiler, c_compiler_of, installed_compilers
from ...machine.machine import Machine
from ...machine.toolkit import HOST_DIRECTORY, Toolkit
from ...machine.toolkit_release import OLDEST
from ...machine.versions import numbers
from .installers import install_from_conda_forge, say

_NAMES = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}


class Gcc(NamedTuple):
    gxx: str
    options: tuple[str, ...] = ()
    is_default: bool = False  # it is the one that a build finds on PATH

    def program(self, name: str) -> str:
        return self.gxx if name == "g++" else c_compiler_of(self.gxx)


def candidates(machine: Machine, source: Toolkit, directory: Path) -> Iterator[Gcc]:
    """Yield the compilers to try: the default, the newest other one, and a download into `directory`."""
    assert source.version
    headers = "".join(machine.fs.read_text(f"{each}/crt/host_config.h") for each in source.include_dirs)
    stated = re.search(r"#if __GNUC__ > (\d+)", headers)
    limit = int(stated[1]) if stated else newest_gcc(source.version)

    def major(gxx: str) -> int:
        return (*numbers(HostCompiler(machine, gxx).version), 0)[0]

    def is_accepted(gcc: Gcc) -> bool:
        return bool(machine.which(gcc.program("gcc"))) and 0 < major(gcc.gxx) <= limit

    default = machine.which("g++")
    if default and is_accepted(Gcc(default)):
        yield Gcc(default, is_default=True)
    others = (Gcc(each) for each in installed_compilers(machine, default) if "clang" not in each)
    yield from [other] if (other := next(filter(is_accepted, others), None)) else []
    # What a newer GCC builds would not load with the system's libstdc++.
    wanted = min(limit, (default and major(default)) or newest_gcc(OLDEST))
    platform = "linux-64" if machine.arch == "x86_64" else f"linux-{machine.arch}"
    gxx = f"bin/{machine.arch}-conda-linux-gnu-g++"
    prefix = next(
        (each for each in (directory, directory / ".pixi/envs/default") if (each / gxx).exists()), None
    )
    if not prefix:
        say(f"this nvcc needs a working GCC up to {limit}, so GCC {wanted} is downloaded from conda-forge")
        shutil.rmtree(directory, ignore_errors=True)
        prefix = install_from_conda_forge(machine, directory, [f"gxx_impl_{platform}={wanted}"])
    yield Gcc(str(prefix / gxx), _system_root(machine))


def _system_root(machine: Machine) -> tuple[str, ...]:
    """Return the options that make conda's GCC use the system's headers and libraries, as a build expects."""
    if not machine.fs.exists("/usr/include/stdio.h"):
        return ()
    multiarch = f"{machine.arch}-linux-gnu"
    if not machine.fs.is_dir(f"/usr/include/{multiarch}"):
        return ("--sysroot=/",)
    libraries = f"/usr/lib/{multiarch}"
    return (
        "--sysroot=/",
        f"-B{libraries}",
        f"-Wl,-rpath-link,{libraries}",
        f"-idirafter/usr/include/{multiarch}",
    )


def select(root: Path, gcc: Gcc) -> None:
    """Make the toolkit's `host` directory run a compiler, and `bin` too unless it is the default."""
    for directory in HOST_DIRECTORY, "bin":
        (root / directory).mkdir(exist_ok=True)
    for name, program in _NAMES.items():
        script, link = root / HOST_DIRECTORY / name, root / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {shlex.join([gcc.program(program), *gcc.options])} "$@"\n')
        script.chmod(0o755)
        link.unlink(missing_ok=True)
        if not gcc.is_default:
            link.symlink_to(f"../{HOST_DIRECTORY}/{name}")
