"""A host compiler, or a C++ library, that nvcc cannot work with."""

import glob
import os
import re
from collections.abc import Iterator

from ..edits import AddCudaFlag, Remedy, UseHostCompiler
from ..host import Host
from ..report import Evidence
from ..simulate.result import Simulation
from ..system.versions import numbers
from .helpers.nvcc import fault, first_error, release, switches
from .helpers.protocol import Fault

CODE = "host-compiler"
EXPLANATION = """\
nvcc cannot work with its host compiler: it is too new, it is missing, or its C++ library does not parse.

Each toolkit states its limits in crt/host_config.h. nvcc runs `gcc` unless CUDAHOSTCXX or
CMAKE_CUDA_HOST_COMPILER names another; it ignores CC and CXX. The fix takes an installed compiler with which
a trial compiles. -allow-unsupported-compiler is the last resort, since NVIDIA does not test that pairing.
"""
_REFUSAL = re.compile(
    r"unsupported (?:GNU|clang) version! *([^!]*?)[!.] +The nvcc|(unsupported (?:GNU|clang) version.*)"
)
_MISSING = re.compile(r"Failed to preprocess host compiler|^\S+: No such file or directory", re.MULTILINE)
_IN_CXX_LIBRARY = re.compile(r"/c\+\+/.*error")
ERROR_PATTERN = re.compile(
    "|".join(each.pattern for each in (_REFUSAL, _MISSING, _IN_CXX_LIBRARY)), re.MULTILINE
)
_ELSEWHERE = ("/usr/bin/g++*", "/opt/rh/*/root/usr/bin/g++")


def find(simulation: Simulation) -> Iterator[Fault]:
    nvcc_probe, host = simulation.nvcc_probe, simulation.input.host
    if (
        not nvcc_probe
        or not nvcc_probe.toolkit
        or not ERROR_PATTERN.search(compile_error := nvcc_probe.compile_error)
    ):
        return
    if nvcc_probe.is_lone_symlink:
        return
    name = nvcc_probe.nvcc_config.host_compiler or "gcc"
    path = host.which(name)
    version = host.run([path, "-dumpversion"]).stdout.strip() if path else None
    refusal = _REFUSAL.search(compile_error)
    verb = "refuses" if refusal else "cannot compile with"
    message = f"{release(nvcc_probe.toolkit)} {verb} its host compiler, {path} (version {version})"
    evidence = [Evidence("its limit", refusal[1] or refusal[2])] if refusal else []
    remedies: list[Remedy] = [(UseHostCompiler(each),) for each in _installed(host, path)]
    remedies += switches(simulation, nvcc_probe)
    remedies += [(AddCudaFlag("-allow-unsupported-compiler"),)] if refusal else []
    yield fault(
        simulation,
        CODE,
        message if path else f"nvcc's host compiler, {name}, is not installed",
        evidence,
        remedies=remedies,
        alternatives=["install a g++ that this toolkit supports, and name it in CUDAHOSTCXX"],
        symptom=None if refusal else first_error(compile_error),
    )


def _installed(host: Host, used: str | None) -> list[str]:
    """Return the other C++ compilers here: GCC before clang, and the newest of each first."""
    patterns = [
        f"{glob.escape(host.absolute(x))}/{name}*"
        for x in host.entries("PATH")
        for name in ("*g++", "clang++")
    ]
    found = [
        path for pattern in (*patterns, *map(host.system, _ELSEWHERE)) for path in sorted(glob.glob(pattern))
    ]
    plain = re.compile(rf"({os.uname().machine}-[\w-]+-)?(g|clang)\+\+(-[\d.]+)?")
    unique = {
        os.path.realpath(path): path for path in reversed(found) if plain.fullmatch(os.path.basename(path))
    }
    unique.pop(os.path.realpath(used or "/"), None)
    ranked = sorted(
        unique, key=lambda real: ("clang" not in real, numbers(real.rpartition("-")[2])), reverse=True
    )
    return [unique[real] for real in ranked]
