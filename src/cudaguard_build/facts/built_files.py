"""Turns the files and folders that a user names into the roots to load."""

import os
from collections.abc import Iterator, Sequence

from .. import catalog
from ..elf.binary import BadFile, Binary
from ..elf.read import MAGIC
from ..errors import InputError
from ..host import Host, list_folder, read_bytes
from ..report import Skipped
from ..resolve.files import Disk
from .scene import Root

_OPENS_GGML_BACKENDS = ("libggml", "libllama", "libwhisper", "llama-", "whisper-")


def find_roots(host: Host, disk: Disk, paths: Sequence[str]) -> tuple[tuple[Root, ...], list[Skipped]]:
    """In a folder, a library that another file there needs is judged through that file."""
    binaries: list[Binary] = []
    skipped: list[Skipped] = []
    for given in paths:
        path = host.absolute(given)
        if os.path.isdir(path):
            found = list(_walk(path, disk, skipped))
            if not found:
                raise InputError(f"{given} holds no ELF program or shared library")
            needed = {name for binary in found for name in binary.needed}
            binaries += [binary for binary in found if not {binary.soname, binary.title} & needed] or found
        elif isinstance(binary := disk.read(path), Binary):
            binaries.append(binary)
        else:
            raise InputError(f"{given} is {binary.what}" if binary else f"{given} does not exist")
    roots: dict[object, Root] = {}
    for binary in binaries:
        for backend in _ggml_backends(binary, disk):
            roots.setdefault(backend.identity, Root(backend.path, opened_by=binary.path))
    named = {binary.identity: Root(binary.path) for binary in binaries if binary.identity not in roots}
    return (*named.values(), *roots.values()), skipped


def _walk(folder: str, disk: Disk, skipped: list[Skipped]) -> Iterator[Binary]:
    def unreadable(error: OSError) -> None:
        skipped.append(Skipped("load", f"{error.filename} cannot be read: {error.strerror}"))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name not in ("CMakeFiles", "stubs"))
        for name in sorted(names):
            path = os.path.join(parent, name)
            if not name.endswith((".o", ".cubin")) and read_bytes(path, 4) == MAGIC:
                binary = disk.read(path)
                if isinstance(binary, BadFile):
                    skipped.append(Skipped("load", f"{path} is {binary.what}"))
                elif binary and (binary.needed or catalog.is_cuda_library(name)):
                    yield binary


def _ggml_backends(program: Binary, disk: Disk) -> Iterator[Binary]:
    """ggml opens these from the folder of the program's real file, and says nothing if that fails."""
    if program.is_program and any(
        n.startswith(_OPENS_GGML_BACKENDS) for n in (program.title, *program.needed)
    ):
        folder = os.path.dirname(os.path.realpath(program.path))
        for name in list_folder(folder):
            if name.startswith("libggml-") and name.endswith(".so"):
                backend = disk.read(os.path.join(folder, name))
                if isinstance(backend, Binary) and backend.machine == program.machine:
                    yield backend
