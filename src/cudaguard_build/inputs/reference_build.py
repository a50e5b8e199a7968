"""A typical CUDA project, modeled on llama.cpp, which is checked when there is no real build."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from ..edits import FLAG_VARIABLES, LinkKind
from ..errors import CannotCheck
from ..machine.machine import Machine
from ..machine.toolkit import Toolkit
from ..machine.versions import Version
from ..own_command import with_own_command
from .model import TYPICAL_PROGRAM, Install, Sources, Target

# From this release on, FindCUDAToolkit puts the driver's stub on a program's link line.
_CMAKE_PASSES_THE_STUB_ON = (3, 29)
_BUILD = "/(build directory)"


def cmake_version(machine: Machine, cmake: str = "cmake") -> Version | None:
    path = machine.which(cmake)
    match = re.search(r"version (\d+)\.(\d+)", machine.run([path, "--version"]).stdout) if path else None
    return (int(match[1]), int(match[2])) if match else None


def default_compiler(machine: Machine) -> tuple[str, ...]:
    for command in machine.env.get("CXX", ""), "c++", "g++", "clang++":
        words = [command] if machine.which(command) else command.split()
        if path := words and machine.which(words[0]):
            return (path, *words[1:])
    raise CannotCheck("no C++ compiler was found, so the linker is unknown")


def typical_targets(
    machine: Machine,
    *,
    nvcc: Toolkit,
    libraries: Toolkit,
    compiler: tuple[str, ...],
    flags: Mapping[LinkKind, str],
    cmake: Version | None,
) -> tuple[Target, ...]:
    """Return the chain program -> C++ library -> library of CUDA sources -> cudart, cuBLAS, driver."""
    paths = {name: libraries.library(f"lib{name}.so") for name in ("cudart", "cublas", "cuda")}
    if not paths["cudart"]:
        raise CannotCheck(
            f"{libraries.root} has no libcudart.so for CMake to link; "
            + with_own_command("`cudaguard link-toolkit` creates a toolkit from NVIDIA's pip wheels")
        )
    files = [path for path in paths.values() if path]
    implicit = (*nvcc.link_dirs, *filter(None, machine.entries("LIBRARY_PATH")))
    left_out = set(map(os.path.realpath, implicit))
    directories = dict.fromkeys(os.path.dirname(path) for path in files if path != paths["cuda"])
    runpath = ":".join(directory for directory in directories if os.path.realpath(directory) not in left_out)
    passes_stub = cmake is None or cmake >= _CMAKE_PASSES_THE_STUB_ON
    stub = [paths["cuda"]] if paths["cuda"] and passes_stub else []

    def target(name: str, file: str, rpath: str, names: list[str], inherited: list[str]) -> Target:
        kind: LinkKind = "shared" if file.endswith(".so") else "program"
        try:
            words = tuple(shlex.split(flags[kind]))
        except ValueError as error:
            raise CannotCheck(
                f"cannot parse the linker flags (LDFLAGS or {FLAG_VARIABLES[kind]}): {error}"
            ) from None
        search_path = ("-Xlinker", "-rpath", "-Xlinker", rpath) if rpath else ()
        return Target(
            name=name,
            kind=kind,
            path=f"{_BUILD}/{file}",
            soname=file if kind == "shared" else None,
            language="CXX",
            compiler=compiler,
            directory=machine.cwd,
            flags=words,
            libraries=(*search_path, *names, *inherited),
            names=frozenset(names),
            install=Install("/(install directory)", rpath),
        )

    kernels = replace(
        target("a typical CUDA library", "libexample-cuda.so", runpath, files, []),
        language="CUDA",
        sources=(Sources("CUDA", system_includes=libraries.include_dirs),),
        implicit_dirs=implicit,
    )
    engine = target("a C++ library", "libexample.so", _BUILD, [kernels.path], stub)
    return kernels, engine, target(TYPICAL_PROGRAM, "example", _BUILD, [engine.path], stub)


def mixed_program(machine: Machine, like: Target) -> tuple[Target, ...]:
    """Return a program with C++ and CUDA sources, if CUDAHOSTCXX has a sysroot for CMake to pass on to it."""
    compiler = machine.which(machine.env.get("CUDAHOSTCXX") or "/")
    sysroot = machine.run([compiler, "-print-sysroot"]).stdout.strip() if compiler else ""
    if not sysroot.strip("/"):
        return ()
    program = replace(
        like,
        name="a typical program with C++ and CUDA sources",
        path=f"{_BUILD}/program",
        libraries=(f"-L{sysroot}/lib", f"-L{sysroot}/usr/lib", f"-L{sysroot}/usr/lib64"),
        names=frozenset(),
        sources=(Sources("CUDA"),),
        install=None,
    )
    return (program,)
