"""Finds the files of an image that involve CUDA, and where its libraries are."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from .. import catalog
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..formats.cuda import involves_cuda
from ..formats.damage import shows_cuda
from ..formats.elf.binary import BadFile, Binary
from ..machine.machine import Machine

_NOT_IN_USE = ("CMakeFiles", ".cache", ".git", "__pycache__")
_OF_A_TOOLKIT = re.compile(
    r"/(usr/local|opt)/cuda[\d.-]*/|/opt/nvidia/(nsight|hpc_sdk)|.*/nsight-(compute|systems)"
)
_SITE = re.compile(r".*?/(site|dist)-packages(?=/)")


@dataclass
class Survey:
    """The binaries have no symbols, since keeping those would keep every file open."""

    binaries: list[Binary] = field(default_factory=list)  # outside toolkits and Python's packages
    with_cuda: list[Binary] = field(default_factory=list)  # those of them that involve it directly
    sites_with_cuda: list[str] = field(default_factory=list)
    homes: dict[str, list[str]] = field(default_factory=dict)  # the directories that have each library
    skipped: list[Item] = field(default_factory=list)


def survey(machine: Machine) -> Survey:
    found = Survey()
    with machine.timed("looking for CUDA files"):
        for path in _candidates(machine, found):
            site = _SITE.match(path)
            if site and site[0] in found.sites_with_cuda:
                continue
            try:
                binary = machine.platform.read_binary(machine.fs, path)
            except CannotCheck as reason:
                found.skipped.append(Item("load", "file", path, str(reason)))
                continue
            if site:
                found.sites_with_cuda += (
                    [site[0]] if isinstance(binary, Binary) and involves_cuda(binary) else []
                )
            elif isinstance(binary, Binary):
                _add(found, replace(binary, symbols=None))
            elif binary and _is_damaged_cuda_file(machine, binary):
                found.skipped.append(Item("load", "file", path, f"it is {binary.what}", Weight.LOUD))
    return found


def _add(found: Survey, binary: Binary) -> None:
    has_cuda = involves_cuda(binary)
    if not _OF_A_TOOLKIT.match(binary.path):
        found.binaries.append(binary)
        found.with_cuda += [binary] if has_cuda else []
    elif has_cuda and binary.is_program:
        reason = "the toolkit's own programs are checked only if they are named"
        found.skipped.append(Item("load", "file", binary.path, reason, Weight.MINOR, "unrelated"))


def _is_damaged_cuda_file(machine: Machine, file: BadFile) -> bool:
    name = os.path.basename(file.path)
    return machine.platform.was_loadable(machine, file, name) and shows_cuda(machine.fs, file, name)


def _candidates(machine: Machine, found: Survey) -> Iterator[str]:
    """Yield each ELF file that is not a symlink, and record the directories that have libraries."""
    fs, magic = machine.fs, machine.platform.magic

    def unreadable(error: OSError) -> None:
        reason = f"it cannot be read: {error.strerror}"
        found.skipped.append(Item("load", "file", error.filename, reason, Weight.MINOR, "unrelated"))

    for parent, directories, names in fs.walk("/", unreadable):
        is_conda_root = "conda-meta" in directories or "envs" in directories
        directories[:] = [
            x for x in directories if x not in _NOT_IN_USE and not (is_conda_root and x == "pkgs")
        ]
        # A directory with a C library is either searched already, or the root of another system.
        is_a_home = "libc.so.6" not in names
        for name in names:
            path, is_library = os.path.join(parent, name), ".so" in name
            if is_library and is_a_home:
                found.homes.setdefault(name, []).append(parent)
            is_named_as_one = is_library or "." not in name or fs.allows(path, os.X_OK)
            if is_named_as_one and not fs.is_link(path) and fs.read_bytes(path, len(magic)) == magic:
                yield path


def leading_to_cuda(found: Survey, more: list[Binary]) -> list[Binary]:
    """Return the binaries that involve CUDA or are among `more`, and all that need one of them by name."""
    users: dict[str, list[Binary]] = {}
    for binary in found.binaries:
        for name in binary.needed:
            users.setdefault(name, []).append(binary)
    result = dict.fromkeys([*found.with_cuda, *more])
    pending = list(result)
    for binary in pending:
        new = [
            x for name in (binary.soname, binary.title) for x in users.pop(name or "", ()) if x not in result
        ]
        result.update(dict.fromkeys(new))
        pending += new
    return [each for each in result if not catalog.is_cuda_library(each.soname or each.title)]
