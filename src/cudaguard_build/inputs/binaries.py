"""Turns the files and directories that a user names into the roots to load."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from .. import catalog
from ..coverage import Item
from ..errors import InputError
from ..formats.cuda import involves_cuda
from ..formats.damage import shows_cuda
from ..formats.elf.binary import BadFile, Binary
from ..machine.files import Disk
from ..machine.machine import Machine
from .model import CheckInput, Directory, NamedFiles, Root

_BACKEND = re.compile(r"(lib)?ggml-(?!base).*\.dll|libggml-(?!.*\.dll).*")
_OPENS_GGML_BACKENDS = re.compile(r"lib(ggml|llama|whisper)|(llama|whisper)(-|\.dll)|ggml.*\.(dll|exe)")


def read_paths(machine: Machine, disk: Disk, paths: Sequence[str]) -> CheckInput:
    """Return the files to load. In a directory, a library that another file needs is checked through that."""
    with_cuda: list[Binary] = []
    candidates: list[tuple[Binary, Root]] = []
    skipped: list[Item] = []
    directories = []
    for given in paths:
        path = machine.absolute(given)
        if machine.fs.is_dir(path):
            files = list(_walk(path, disk, skipped))
            found = [each for each in files if isinstance(each, Binary)]
            unusable = {x: os.path.basename(x.path) for x in files if isinstance(x, BadFile)}
            damaged = {each: name for each, name in unusable.items() if disk.is_damaged(each, name)}
            has_cuda = holds_cuda(disk, found, damaged)
            damaged = damaged if has_cuda else {}
            skipped += (
                Item("load", "file", each.path, f"it is {each.what}")
                for each in unusable
                if each not in damaged and not each.is_empty
            )
            if not found and not damaged:
                raise InputError(f"{given} has no {machine.platform.binary_title}")
            candidates += _roots_of_dir(found, disk, has_cuda)
            directories.append(Directory(path, tuple(each.path for each in found), tuple(damaged)))
            with_cuda += filter(involves_cuda, found)
        elif isinstance(binary := disk.read(path), Binary):
            candidates.append((binary, Root(binary.path)))
        else:
            shown = f"{given} -> {machine.fs.resolve(path)}" if machine.fs.is_link(path) else given
            hint = (
                "; to check an image, pass it to --image"
                if path.endswith((".tar", ".tar.gz", ".tgz"))
                else ""
            )
            raise InputError(f"{shown} is {binary.what}{hint}" if binary else f"{shown} does not exist")
    backends: dict[object, Root] = {}
    for binary, root in candidates:
        for backend in ggml_backends(binary, disk):
            backends.setdefault(backend.identity, Root(backend.path, binary.path, root.only_if_cuda))
    named = {binary.identity: root for binary, root in candidates if binary.identity not in backends}
    roots = {**named, **backends}
    below = {binary.identity: binary.path for binary in with_cuda if binary.identity not in roots}
    named_files = NamedFiles(tuple(roots.values()), tuple(below.values()), tuple(directories))
    return CheckInput(machine, named=named_files, skipped=tuple(skipped))


def holds_cuda(disk: Disk, binaries: Sequence[Binary], damaged: Mapping[BadFile, str]) -> bool:
    """Return whether any file of a directory or wheel involves CUDA. `damaged` has each file's name."""
    return (
        any(map(involves_cuda, binaries))
        or any(shows_cuda(disk.fs, each, name) for each, name in damaged.items())
        or any(map(disk.cuda_release, binaries))
    )


def is_ggml_backend(path: str) -> bool:
    return bool(_BACKEND.fullmatch(os.path.basename(path)))


def opens_ggml_backends(program: Binary) -> bool:
    names = (program.title, *program.needed)
    return program.is_program and any(map(_OPENS_GGML_BACKENDS.match, names))


def _roots_of_dir(found: Sequence[Binary], disk: Disk, has_cuda: bool) -> Iterator[tuple[Binary, Root]]:
    key = str.lower if disk.machine.platform.binary_format == "PE" else str  # DLL names ignore case
    users: dict[str, list[Binary]] = {}
    for binary in found:
        for name in *binary.needed, *(backend.title for backend in ggml_backends(binary, disk)):
            users.setdefault(key(name), []).append(binary)
    pending = list(filter(involves_cuda, found))
    with_cuda = set(pending)
    for binary in pending:
        new = {*users.get(binary.soname or "", ()), *users.get(key(binary.title), ())} - with_cuda
        with_cuda |= new
        pending += new
    neighbours = frozenset(each.soname or each.title for each in found if each not in with_cuda)
    needed = {key(name) for binary in found for name in binary.needed}
    for binary in [each for each in found if not {each.soname, key(each.title)} & needed] or found:
        is_unrelated, must_start = binary not in with_cuda, has_cuda and binary.is_program
        yield binary, Root(binary.path, None, is_unrelated, neighbours, must_start)


def _walk(directory: str, disk: Disk, skipped: list[Item]) -> Iterator[Binary | BadFile]:
    def unreadable(error: OSError) -> None:
        skipped.append(Item("load", "file", error.filename, f"it cannot be read: {error.strerror}"))

    for parent, directories, names in disk.machine.fs.walk(directory, unreadable):
        directories[:] = [name for name in directories if name not in ("CMakeFiles", "stubs")]
        for name in names:
            path = os.path.join(parent, name)
            if not name.endswith((".o", ".cubin")) and (
                _is_named_as_a_dll(disk.machine, name) or _may_be_binary(disk.machine, path)
            ):
                binary = disk.read(path)
                if isinstance(binary, BadFile) or (
                    binary and (binary.needed or binary.soname or catalog.is_cuda_library(name))
                ):
                    yield binary


def _may_be_binary(machine: Machine, path: str) -> bool:
    """Return whether a file starts as a binary does, or has a library's name and nothing in it."""
    magic = machine.platform.magic
    start = machine.fs.read_bytes(path, len(magic))
    return start == magic or (not start and ".so" in os.path.basename(path) and machine.fs.is_file(path))


def _is_named_as_a_dll(machine: Machine, name: str) -> bool:
    """Return whether a file has the name of one of CUDA's DLLs or of a backend, whatever is in it."""
    return (
        machine.platform.binary_format == "PE"
        and name.endswith(".dll")
        and (catalog.is_cuda_library(name) or is_ggml_backend(name))
    )


def ggml_backends(program: Binary, disk: Disk, *more: str) -> Iterator[Binary]:
    """Yield the backends beside a program's real file, and in `more` directories.

    ggml opens them, and is silent if that fails.
    """
    if not opens_ggml_backends(program):
        return
    for directory in os.path.dirname(disk.machine.fs.resolve(program.path)), *more:
        for name in disk.machine.fs.names(directory):
            if is_ggml_backend(name) and name.endswith((".so", ".dll")):
                backend = disk.read(os.path.join(directory, name))
                if isinstance(backend, Binary) and backend.arch == program.arch:
                    yield backend
