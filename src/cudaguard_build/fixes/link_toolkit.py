"""Builds a toolkit that CMake accepts out of links into NVIDIA's pip wheels.

The wheels have no unversioned library names, `lib` where nvcc expects `lib64`, and no driver stub. Any
other toolkit can be linked too, which is how its math header is patched without root.
"""

import glob
import json
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import catalog
from ..checks.glibc_clash import ERROR_PATTERN as CLASH
from ..dist_info import recorded_sizes
from ..errors import CannotCheck, InputError
from ..local_files import list_dir, read_bytes, read_text
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig
from ..machine.nvcc_probe import NvccProbe
from ..machine.toolkit import Toolkit
from ..machine.toolkits import ask_nvcc
from ..machine.versions import RUNTIME_HEADER, dotted
from ..platforms.local import require_a_supported_system
from .stub_libraries import make_stubs

_MARKER = "cudaguard-toolkit.json"
_FORMAT = 1
_INSTALL = f"pip install '{catalog.TOOLKIT_WHEELS}'"
_MATH_HEADER = "crt/math_functions.h"
_TOOL = re.compile(r"nv\w+|__nvcc\w+|cu(dafe\+\+|objdump|\+\+filt)|ptxas|fatbinary|bin2c|tileiras|crt")
_CMAKE_PACKAGE = re.compile("cccl|cub|thrust|libcudacxx")
_PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""


def link_toolkit(machine: Machine, directory: str, nvcc: str | None, import_path: Sequence[str]) -> str:
    """Create or renew the toolkit in `directory`, and return a message on how to use it."""
    try:
        require_a_supported_system()
        machine.require_build_model("link-toolkit")
        source = _source(machine, nvcc, import_path)
    except CannotCheck as error:
        raise InputError(str(error)) from None
    target = Path(os.path.abspath(machine.absolute(directory)))
    _check_destination(target, directory)
    try:
        remarks = link_into(machine, source, target)
    except OSError as error:
        raise InputError(f"{directory} cannot be written: {error.strerror}") from None
    defines = shlex.join([f"-DCMAKE_CUDA_COMPILER={target}/bin/nvcc", f"-DCUDAToolkit_ROOT={target}"])
    made = f"created a CUDA {dotted(source.version)} toolkit in {target} from symlinks to {source.root}"
    return "\n".join([made, *remarks, f"configure a new build directory with: {defines}"])


def link_into(machine: Machine, source: Toolkit, target: Path) -> list[str]:
    """Give a directory the standard layout, with links to `source`, and return any remarks on that."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".new-") as name:
        staging = Path(name)
        _assemble(source, staging)
        remarks = [*make_stubs(machine, staging), *_patch_math_header(machine, staging)]
        _move_in(staging, target, source)
    return remarks


def _source(machine: Machine, nvcc: str | None, import_path: Sequence[str]) -> Toolkit:
    if nvcc:
        found = machine.which(nvcc)
        if not found:
            raise InputError(f"{nvcc} does not exist or cannot be run")
    else:
        sites = (glob.escape(machine.absolute(site)) for site in import_path)
        matches = (glob.glob(f"{site}/nvidia/cu*/bin/nvcc") for site in sites)
        found = next((max(paths) for paths in matches if paths), None)
        if not found:
            raise InputError(
                f"no nvcc wheel is installed in this environment; pass --nvcc, or run: {_INSTALL}"
            )
    source = ask_nvcc(machine, os.path.realpath(found))
    headers = next(iter(source.include_dirs), f"{source.root}/include")
    for part in f"{source.root}/nvvm", f"{headers}/{RUNTIME_HEADER}", f"{headers}/crt":
        if not os.path.exists(part):
            raise InputError(f"the toolkit that contains {found} is missing {part}; run: {_INSTALL}")
    return source


def _check_destination(target: Path, given: str) -> None:
    if os.path.lexists(target) and not target.is_dir():
        raise InputError(f"{given} exists and is not a directory")
    if list_dir(str(target)) and not (target / _MARKER).is_file():
        raise InputError(f"{given} is not empty and was not created by link-toolkit")


def _assemble(source: Toolkit, toolkit: Path) -> None:
    # nvcc finds its toolkit from the path that it was called by, so bin has to be a real directory.
    root = Path(source.root)
    (toolkit / "bin").mkdir()
    (toolkit / "bin/nvcc.profile").write_text(_PROFILE)
    _link_each(root / "bin", toolkit / "bin", _TOOL.fullmatch)
    (toolkit / "nvvm").symlink_to(root / "nvvm")
    (toolkit / "lib").symlink_to("lib64")
    for directory in *map(Path, source.include_dirs), *(each / "include" for each in _siblings(root)):
        _link_each(directory / "crt", toolkit / "include/crt")
        _link_each(directory, toolkit / "include")
    for directory in *map(Path, source.library_dirs), *(each / "lib" for each in _siblings(root)):
        _link_each(directory, toolkit / "lib64", catalog.may_belong_in_a_toolkit)
        _link_each(directory / "stubs", toolkit / "lib64/stubs")
    _link_each(root / "lib/cmake", toolkit / "lib64/cmake", _CMAKE_PACKAGE.fullmatch)
    for name in list_dir(str(toolkit / "lib64")):
        unversioned = re.fullmatch(r"(lib.+\.so)(\.\d+)+", name)
        if unversioned and not os.path.lexists(link := toolkit / "lib64" / unversioned[1]):
            link.symlink_to(name)


def _siblings(source: Path) -> list[Path]:
    """Return the directories of wheels such as nvidia-cudnn-cu13, which install outside the toolkit's."""
    records = source.parents[1].glob(f"nvidia_*_{source.name}-*.dist-info/RECORD")
    paths = (x for record in records for x in recorded_sizes(read_bytes(str(record)), r"/lib/[^/,\n]+"))
    names = {match[1] for path in paths if (match := re.match(r"nvidia/(\w+)/lib/", path))}
    return [source.parent / name for name in sorted(names)]


def _link_each(source: Path, directory: Path, wanted: Callable[[str], object] = bool) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name in filter(wanted, list_dir(str(source))):
        if not name.startswith("__py") and name != "__init__.py" and not os.path.lexists(directory / name):
            (directory / name).symlink_to(source / name)


def _patch_math_header(machine: Machine, toolkit: Path) -> list[str]:
    """Patch a copy of the math header if a trial shows a clash with glibc, and return a remark on it."""
    config = NvccConfig(f"{toolkit}/bin/nvcc", host_compiler=machine.env.get("CUDAHOSTCXX"), compiles=True)
    names = sorted(set(CLASH.findall(NvccProbe(config, machine, str(toolkit)).compile_error)))
    if not names:
        return []
    # gcc may resolve a symlinked system header, and would then take its neighbours from the original.
    for link in [*toolkit.glob("include/cuda_runtime*.h"), *toolkit.glob("include/crt/*.h*")]:
        content = link.read_bytes()
        link.unlink()
        link.write_bytes(content)
    header = toolkit / "include" / _MATH_HEADER
    name = rf"\b(?:{'|'.join(names)})\([^()\n]*\)"
    text = re.sub(rf"(?m)^(extern .*{name});", r"\1 noexcept(true);", header.read_text())
    header.write_text(re.sub(rf"(?m)^(__func__\(.*{name})\);", r"\1 noexcept(true));", text))
    return [f"patched a copy of {_MATH_HEADER} to match glibc's declarations of {', '.join(names)}"]


def _move_in(staging: Path, target: Path, source: Toolkit) -> None:
    """Replace the links, and the files that the marker lists as ours. Keep what the user has added."""
    marker = target / _MARKER
    ours = set(re.findall(r'"([^"]+)"', read_text(str(marker)).partition('"files"')[2]))
    paths = (Path(directory, name) for directory, _, names in os.walk(staging) for name in names)
    written = (path for path in paths if not path.is_symlink())
    files = sorted(ours | {str(path.relative_to(staging)) for path in written})
    marker.write_text(json.dumps({"format": _FORMAT, "source": source.root, "files": files}, indent=2) + "\n")
    for directory, directories, names in os.walk(staging):
        destination = target / os.path.relpath(directory, staging)
        destination.mkdir(exist_ok=True)
        for stale in destination.iterdir():
            if stale.is_symlink() and not stale.exists():
                stale.unlink()
        links = [name for name in directories if os.path.islink(os.path.join(directory, name))]
        directories[:] = [name for name in directories if name not in links]
        for name in *names, *links:
            old = destination / name
            new = Path(directory, name)
            is_ours = old.is_symlink() or not old.exists() or str(old.relative_to(target)) in ours
            if is_ours and not _is_same_content(old, new):
                os.replace(new, old)


def _is_same_content(old: Path, new: Path) -> bool:
    """Return whether a file is unchanged. It then keeps its time stamp, so that nothing is rebuilt."""
    are_files = old.is_file() and not old.is_symlink() and not new.is_symlink()
    return are_files and old.read_bytes() == new.read_bytes()
