"""Compiles stubs of the driver's libraries, which NVIDIA's wheels lack, from their headers."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import CannotCheck
from ..local_files import read_text
from ..machine.machine import Machine

_DRIVER_HEADERS = ("cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h", "cudaProfiler.h")
# cuda.h renames functions with macros, and for per-thread streams appends one of these to the name.
_DRIVER_FUNCTION = re.compile(r"CUDAAPI\s+(cu\w+)\s*\(|#\s*define\s+cu[A-Z]\w*\s+(?:\w+\()?(cu[A-Z]\w*)")
_PER_THREAD = re.compile(r"__CUDA_API_(PTDS|PTSZ)\((cu[A-Z]\w*)\)")
_NVML_FUNCTION = re.compile(r"DECLDIR\W+(nvml\w+)\s*\(")
# What NVIDIA's stubs return: CUDA_ERROR_STUB_LIBRARY and NVML_ERROR_DRIVER_NOT_LOADED.
_STATUS = {"cuda": 34, "nvidia-ml": 9}


def make_stubs(machine: Machine, toolkit: Path) -> Iterator[str]:
    """Add the stubs that a toolkit has headers for and lacks. Yield a remark for each that fails."""
    text = "".join(read_text(f"{toolkit}/include/{name}") for name in _DRIVER_HEADERS)
    driver = {declared or renamed for declared, renamed in _DRIVER_FUNCTION.findall(text)}
    driver |= {f"{name}_{suffix.lower()}" for suffix, name in _PER_THREAD.findall(text)}
    nvml = set(_NVML_FUNCTION.findall(read_text(f"{toolkit}/include/nvml.h")))
    for stem, functions in ("cuda", driver), ("nvidia-ml", nvml):
        stub = toolkit / f"lib64/stubs/lib{stem}.so"
        if functions and not stub.exists() and (error := _compile(machine, stub, functions, _STATUS[stem])):
            yield f"could not build the stub {stub.name}, so linking it needs a real driver: {error}"


def _compile(machine: Machine, stub: Path, functions: set[str], status: int) -> str:
    """Build a library whose functions all return `status`, and return the error if that fails."""
    code = stub.with_name("stub.c")
    code.write_text("".join(f"int {name}(void) {{ return {status}; }}\n" for name in sorted(functions)))
    compiler = next(filter(None, map(machine.which, ["cc", "gcc", "clang"])), "cc")
    command = [compiler, "-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{stub.name}.1", str(code)]
    try:
        done = machine.run([*command, "-o", str(stub)])
        return done.stderr.strip().partition("\n")[0] or f"{compiler} failed" if done.status else ""
    except CannotCheck as error:
        return str(error)
    finally:
        code.unlink()
