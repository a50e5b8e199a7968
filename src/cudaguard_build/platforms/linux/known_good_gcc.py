"""Determines without compiling that a toolkit works with the system's gcc.

A trial compile costs more than all the rest of a probe, so it runs only if this leaves any doubt.
"""

import contextlib
import mmap
import os
import re

from ...errors import CannotCheck
from ...machine.machine import Machine
from ...machine.toolkit import Toolkit
from ...machine.versions import dotted, headers_version

_STEERING_VARIABLES = re.compile(r"NVCC_\w+|C(PLUS)?_INCLUDE_PATH|CPATH|GCC_EXEC_PREFIX|COMPILER_PATH")
_OLDEST_TOOLKIT = (12, 0)  # older ones fail in the C++ library of a gcc that they accept
_NEWEST_GLIBC_MINOR = 40
_NEW_IN_GLIBC = re.compile(rb"sinpi|cospi|rsqrt")
_PARTS = ("bin/cudafe++", "bin/fatbinary", "nvvm/libdevice/libdevice.10.bc")
_NEVER_REACHED = ("nvrtc_device_runtime.h", "target", "fp16.h")  # behind conditions that are false for nvcc
_INCLUDED = re.compile(rb'#include "([\w/.]+)"')


def is_known_to_compile(toolkit: Toolkit, machine: Machine) -> bool:
    """Return whether files alone show that nvcc compiles with no flags and its default host compiler."""
    if machine.arch != "x86_64" or any(map(_STEERING_VARIABLES.fullmatch, machine.env)):
        return False
    if not toolkit.version or toolkit.version < _OLDEST_TOOLKIT or not toolkit.link_dirs:
        return False
    headers = toolkit.include_dirs[0] if toolkit.include_dirs else ""
    return (
        machine.fs.read_bytes(toolkit.nvcc, 2) != b"#!"
        and _glibc_is_old_enough(machine)
        and _gcc_is_accepted(machine, headers)
        and headers_version(machine, headers) == toolkit.version
        and all(machine.fs.exists(f"{toolkit.root}/{part}") for part in _PARTS)
        and _tools_match_release(toolkit, machine)
        and _headers_are_complete(machine, headers)
    )


def _glibc_is_old_enough(machine: Machine) -> bool:
    top = "/usr/include"
    minor = re.search(r"#define\s+__GLIBC_MINOR__\s+(\d+)", machine.fs.read_text(f"{top}/features.h"))
    math = [f"{top}/math.h", f"{top}/bits/mathcalls.h", f"{top}/x86_64-linux-gnu/bits/mathcalls.h"]
    return (
        bool(minor and int(minor[1]) <= _NEWEST_GLIBC_MINOR)
        and not any(_NEW_IN_GLIBC.search(machine.fs.read_bytes(path)) for path in math)
        and not machine.fs.exists("/usr/local/include/math.h")
    )


def _gcc_is_accepted(machine: Machine, headers: str) -> bool:
    gcc = machine.fs.resolve(machine.which("gcc") or "/")
    limit = re.search(r"#if __GNUC__ > (\d+)", machine.fs.read_text(f"{headers}/crt/host_config.h"))
    if not limit or os.path.dirname(gcc) != "/usr/bin" or machine.fs.read_bytes(gcc, 2) == b"#!":
        return False
    major = machine.run([gcc, "-dumpversion"]).stdout.strip().partition(".")[0]
    return (
        major.isdigit()
        and int(major) <= int(limit[1])
        and bool(machine.fs.glob("/usr", f"lib*/gcc/x86_64-*/{major}*/cc1plus"))
        and bool(machine.fs.glob("/usr/include/c++", f"{major}*/functional"))
    )


def _tools_match_release(toolkit: Toolkit, machine: Machine) -> bool:
    """Return whether ptxas and cicc come from the same release as nvcc.

    cicc has no --version, and states its release near the end of its file.
    """
    release = f"Cuda compilation tools, release {dotted(toolkit.version)},"
    with contextlib.suppress(OSError, ValueError, CannotCheck):
        ptxas_version = machine.run([f"{toolkit.root}/bin/ptxas", "--version"]).stdout
        if release in ptxas_version and (cicc := machine.which(f"{toolkit.root}/nvvm/bin/cicc")):
            path = machine.fs.locate(cicc)
            with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return data.rfind(release.encode()) >= 0
    return False


def _headers_are_complete(machine: Machine, directory: str) -> bool:
    """Return whether the headers that nvcc puts into every source exist, with those that they include."""
    read, pending = machine.fs.read_bytes, ["cuda_runtime.h"]
    for name in pending:
        if not (text := read(f"{directory}/{name}") or read(f"{directory}/crt/{name}")):
            return False
        pending += {each.decode() for each in _INCLUDED.findall(text)}.difference(pending, _NEVER_REACHED)
    return True
