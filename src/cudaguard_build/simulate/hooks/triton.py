"""The helper that Triton compiles when it starts, and those already in its caches."""

import contextlib
import getpass
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ... import catalog
from ...errors import CannotCheck
from ...formats.elf.binary import BadFile, Binary
from ...machine.driver import LIBCUDA
from ...machine.files import Files
from ...machine.machine import Machine
from ...platforms.linux.glibc import Glibc
from ...platforms.linux.link_inputs import InputFinder
from ...platforms.linux.linker_query import LinkerQuery
from ...python_env.distributions import Package
from ...python_env.environment import Environment
from ..hook import Hook
from ..ptxas import TritonAssembler

START = "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()"
_HELPERS = ("cuda_utils", "__triton_launcher")
# An entry's directory is named by a hash: MD5 or SHA-256 in hex, or SHA-256 in base 32 or 64.
_CACHE_KEY = re.compile(r"[0-9a-f]{32}|[0-9a-f]{64}|[A-Z2-7]{52}|[\w-]{43}", re.ASCII)
_CATCHES_A_BAD_HELPER = re.compile(r"_load_module_from_path\(.*\)\s+except\b.*\bImportError")


@dataclass(frozen=True)
class Triton:
    link_name: str  # libcuda.so up to 3.5, and libcuda.so.1 since
    reads_variable: bool  # TRITON_LIBCUDA_PATH
    directories: tuple[str, ...]  # which it passes as -L
    has_libcuda: bool  # it asserts that one of those holds libcuda.so.1
    compiler: str | None
    python_h: str | None  # the path, if the file is missing
    linked: Binary | BadFile | None  # what the linker will take
    bad_helpers: tuple[str, ...]  # which this release would open, and not replace
    has_sound_helper: bool
    assembler: TritonAssembler


def read_triton(
    machine: Machine, python: Environment, files: Files, glibc: Glibc, linker_query: LinkerQuery
) -> Triton | None:
    source = python.locate("triton/backends/nvidia/driver.py") or python.locate("triton/common/build.py")
    if not source:
        return None
    code = machine.fs.read_text(source)
    link_name = LIBCUDA if re.search(rf"^libraries = \[.{LIBCUDA}.\]", code, re.MULTILINE) else "libcuda.so"
    reads_variable = "libcuda_path" in code.lower()
    directories = _directories(machine, glibc, reads_variable)
    which = machine.which
    compiler = which(machine.env["CC"]) if "CC" in machine.env else which("gcc") or which("clang")
    header = f"{python.include}/Python.h"
    cached = {path: files.open(path) for path in _cached(machine, python.suffix)}
    helpers = {path: _is_sound(file) for path, file in cached.items() if _is_tritons(machine, path, file)}
    builder = machine.fs.read_text(python.locate("triton/runtime/build.py") or "")
    rebuilds = link_name == LIBCUDA or bool(_CATCHES_A_BAD_HELPER.search(builder))
    return Triton(
        link_name=link_name,
        reads_variable=reads_variable,
        directories=directories,
        has_libcuda=any(machine.fs.exists(f"{directory}/{LIBCUDA}") for directory in directories),
        compiler=compiler,
        python_h=None if machine.fs.exists(header) else header,
        linked=_linked(machine, files, linker_query, compiler, directories, link_name),
        bad_helpers=tuple(path for path, sound in helpers.items() if not sound and not rebuilds),
        has_sound_helper=any(sound and "cuda_utils" in path for path, sound in helpers.items()),
        assembler=TritonAssembler(machine, python, files.disk),
    )


def is_wanted(packages: Mapping[str, Package]) -> bool:
    """Return whether Triton is installed for more than torch.compile."""
    lines = (line for name, package in packages.items() if name != "torch" for line in package.requires)
    is_required = any(line.startswith("triton") and "extra" not in line for line in lines)
    return "torch" not in packages or "vllm" in packages or is_required


def _directories(machine: Machine, glibc: Glibc, reads_variable: bool) -> tuple[str, ...]:
    if reads_variable and (chosen := machine.env.get("TRITON_LIBCUDA_PATH")):
        return (machine.absolute(chosen),)
    cached = [os.path.dirname(path) for path in glibc.cache.get(LIBCUDA, [])]
    on_path = [machine.absolute(each) for each in machine.entries("LD_LIBRARY_PATH")]
    return tuple(cached or [each for each in on_path if machine.fs.exists(f"{each}/{LIBCUDA}")])


def _linked(
    machine: Machine,
    files: Files,
    linker_query: LinkerQuery,
    compiler: str | None,
    directories: tuple[str, ...],
    name: str,
) -> Binary | BadFile | None:
    first = next(filter(None, (files.open(f"{directory}/{name}") for directory in directories)), None)
    if not directories or not compiler or (isinstance(first, Binary) and first.soname == LIBCUDA):
        return first  # in the usual case, the compiler need not be asked
    with contextlib.suppress(CannotCheck):
        arguments = ["-shared", f"-l:{name}", *(f"-L{directory}" for directory in directories)]
        linker, line = linker_query.link_command([compiler], arguments, machine.cwd)
        inputs = InputFinder(linker, machine, files).resolve(line)
        taken = next(each for each in inputs if not each.item.implicit)
        return taken.library or taken.obstacle or first
    return first


def _cached(machine: Machine, suffix: str) -> Iterator[str]:
    """Yield the files that this interpreter's Triton may load as its helpers."""
    env, home = machine.env, machine.env.get("HOME") or os.path.expanduser("~")
    user = env.get("LOGNAME") or env.get("USER") or _login()
    own = env.get("TRITON_CACHE_DIR") or f"{env.get('TRITON_HOME') or home}/.triton/cache"
    inductor = env.get("TORCHINDUCTOR_CACHE_DIR") or f"{env.get('TMPDIR') or '/tmp'}/torchinductor_{user}"
    caches = {machine.absolute(own): "*"}
    if "TRITON_CACHE_DIR" not in env:  # inductor sets that variable only where the user has not
        caches[f"{machine.absolute(inductor)}/triton"] = "*/*"
    for directory, entry in caches.items():
        for name in (helper + ending for helper in _HELPERS for ending in (".so", suffix)):
            yield from machine.fs.glob(directory, f"{entry}/{name}")


def _is_tritons(machine: Machine, path: str, file: Binary | BadFile | None) -> bool:
    """Return whether a file is provably Triton's cache entry. People keep their own work there too."""
    directory, name = os.path.split(path)
    is_entry = _CACHE_KEY.fullmatch(os.path.basename(directory)) and not machine.fs.is_link(directory)
    if not (is_entry and machine.fs.is_file(path)):
        return False
    if isinstance(file, Binary):
        return bool(file.symbols and file.symbols.defines(f"PyInit_{name.partition('.')[0]}"))
    return all(each == name or each == "lock" or "tmp" in each for each in machine.fs.names(directory))


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid_{os.getuid()}"


def _is_sound(helper: Binary | BadFile | None) -> bool:
    if not isinstance(helper, Binary):
        return False
    references = helper.symbols.references if helper.symbols else ()
    return LIBCUDA in helper.needed or not any(catalog.defines(LIBCUDA, each.name) for each in references)


# Its import loads no CUDA. The simulator calls read_triton for what it does when it starts.
HOOK = Hook("(pytorch-)?triton", modules=("triton",))
