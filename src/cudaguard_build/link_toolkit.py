"""Builds a toolkit that CMake accepts out of links into NVIDIA's pip wheels.

The wheels have no unversioned library names, `lib` where nvcc expects `lib64`, and no driver stub.
"""

import glob
import json
import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .errors import CannotCheck, InputError
from .facts.toolkit import ask_nvcc
from .facts.versions import RUNTIME_HEADER, dotted
from .host import Host, list_folder, read_text

_MARKER = "cudaguard-toolkit.json"
_FORMAT = 1
_INSTALL = "install cudaguard-build with its [toolkit] extra"
_DRIVER_HEADERS = ("cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h", "cudaProfiler.h")
# cuda.h renames functions with macros, and for per-thread streams appends one of these to the name.
_DRIVER_FUNCTION = re.compile(r"CUDAAPI\s+(cu\w+)\s*\(|#\s*define\s+cu[A-Z]\w*\s+(?:\w+\()?(cu[A-Z]\w*)")
_PER_THREAD = re.compile(r"__CUDA_API_(PTDS|PTSZ)\((cu[A-Z]\w*)\)")


def link_toolkit(host: Host, folder: str, nvcc: str | None, import_path: Sequence[str]) -> str:
    """Create or renew the toolkit in `folder`, and return how to use it."""
    source = _wheels(host, nvcc, import_path)
    try:
        version = ask_nvcc(host, f"{source}/bin/nvcc").version
    except CannotCheck as error:
        raise InputError(str(error)) from None
    target = Path(os.path.abspath(host.absolute(folder)))
    _refuse_what_is_not_ours(target, folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target, prefix=".new-") as name:
            staging = Path(name)
            _assemble(source, staging)
            remark = _make_driver_stub(host, staging)
            _move_in(staging, target, source)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from None
    defines = shlex.join([f"-DCMAKE_CUDA_COMPILER={target}/bin/nvcc", f"-DCUDAToolkit_ROOT={target}"])
    return f"CUDA {dotted(version)} from {source} is linked in {target}{remark}\nconfigure with: {defines}"


def _wheels(host: Host, nvcc: str | None, import_path: Sequence[str]) -> Path:
    if nvcc:
        found = host.which(nvcc)
        if not found:
            raise InputError(f"{nvcc} does not exist or cannot be run")
    else:
        matches = (
            glob.glob(glob.escape(host.absolute(site)) + "/nvidia/cu*/bin/nvcc") for site in import_path
        )
        found = next((max(paths) for paths in matches if paths), None)
        if not found:
            raise InputError(f"this environment has no nvcc wheel: {_INSTALL}, or pass --nvcc")
    root = Path(found).resolve().parents[1]
    for part in "bin/nvcc.profile", "nvvm/bin/cicc", f"include/{RUNTIME_HEADER}", "include/crt", "lib":
        if not (root / part).exists():
            raise InputError(f"{root} lacks {part}, so it is no whole set of NVIDIA's wheels: {_INSTALL}")
    return root


def _refuse_what_is_not_ours(target: Path, given: str) -> None:
    if os.path.lexists(target) and not target.is_dir():
        raise InputError(f"{given} exists and is not a folder")
    if list_folder(str(target)) and not (target / _MARKER).is_file():
        raise InputError(f"{given} is not empty, and link-toolkit did not make it")


def _assemble(source: Path, toolkit: Path) -> None:
    # nvcc finds its toolkit from the path that it was called by, so bin has to be a real folder.
    _link_each(source / "bin", toolkit / "bin")
    _link_each(source / "include", toolkit / "include")
    _link_each(source / "lib", toolkit / "lib64")
    (toolkit / "nvvm").symlink_to(source / "nvvm")
    (toolkit / "lib").symlink_to("lib64")
    for sibling in _siblings(source):
        _link_each(sibling / "include", toolkit / "include")
        _link_each(sibling / "lib", toolkit / "lib64")
    for name in list_folder(str(toolkit / "lib64")):
        unversioned = re.fullmatch(r"(lib.+\.so)(\.\d+)+", name)
        if unversioned and not os.path.lexists(link := toolkit / "lib64" / unversioned[1]):
            link.symlink_to(name)


def _siblings(source: Path) -> list[Path]:
    """Wheels such as nvidia-cudnn-cu13 keep a folder of their own."""
    records = source.parents[1].glob(f"nvidia_*_{source.name}-*.dist-info/RECORD")
    text = "\n".join(read_text(str(record)) for record in records)
    return [
        source.parent / name for name in sorted(set(re.findall(r"^nvidia/(\w+)/lib/", text, re.MULTILINE)))
    ]


def _link_each(source: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in list_folder(str(source)):
        if name not in ("stubs", "__init__.py", "__pycache__") and not os.path.lexists(folder / name):
            (folder / name).symlink_to(source / name)


def _make_driver_stub(host: Host, toolkit: Path) -> str:
    """Lets a build link the driver API with no driver. Every function answers as NVIDIA's stub does."""
    text = "".join(read_text(f"{toolkit}/include/{name}") for name in _DRIVER_HEADERS)
    names = {declared or renamed for declared, renamed in _DRIVER_FUNCTION.findall(text)}
    names |= {f"{name}_{suffix.lower()}" for suffix, name in _PER_THREAD.findall(text)}
    stubs = toolkit / "lib64/stubs"
    stubs.mkdir()
    code = stubs / "stub.c"
    code.write_text("".join(f"int {name}(void) {{ return 34; }}\n" for name in sorted(names)))
    compiler = next(filter(None, map(host.which, ["cc", "gcc", "clang"])), "cc")
    command = [compiler, "-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libcuda.so.1", str(code)]
    try:
        done = host.run([*command, "-o", str(stubs / "libcuda.so")])
        reason = done.stderr.strip().partition("\n")[0] or f"{compiler} failed" if done.status else ""
    except CannotCheck as error:
        reason = str(error)
    code.unlink()
    return f"\nit has no driver stub, so CUDA::cuda_driver needs a real driver: {reason}" if reason else ""


def _move_in(staging: Path, target: Path, source: Path) -> None:
    """Replace our own links and stub. What the user added to the folder stays."""
    (target / _MARKER).write_text(json.dumps({"format": _FORMAT, "source": str(source)}) + "\n")
    for folder, folders, files in os.walk(staging):
        destination = target / os.path.relpath(folder, staging)
        destination.mkdir(exist_ok=True)
        for stale in destination.iterdir():
            if stale.is_symlink() and not stale.exists():
                stale.unlink()
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        folders[:] = [name for name in folders if name not in links]
        for name in *files, *links:
            old = destination / name
            if old.is_symlink() or not old.exists() or name == "libcuda.so":
                os.replace(os.path.join(folder, name), old)
