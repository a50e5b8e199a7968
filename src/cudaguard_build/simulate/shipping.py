"""Loads a directory's files as if it had been moved to another machine."""

import os
import re
from collections.abc import Container, Sequence
from dataclasses import replace

from .. import catalog
from ..filesystem import Trees
from ..formats.cuda import is_torch_library
from ..formats.elf.binary import Binary
from ..machine.files import Disk, Files
from ..machine.trace import Search
from .outcome import Outcome

# An image or another machine may well have these too.
_OF_THE_SYSTEM = re.compile(r"(/usr(/local)?)?/lib(64)?(/|$)|/usr/local/cuda")
# Libraries without a version in their names that come with a language runtime, a framework or a board.
_OF_A_RUNTIME = re.compile(r"lib(python|jvm|jli|jawt|tcl|tk\d|i?omp|nv|nss|nspr|smime|pl[cd]|rcl|ros|R\.)")
_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}")


def is_lacking(shipped: Trees, search: Search) -> bool:
    """Return whether a shipped file needs a library that was not found, and is not CUDA's."""
    is_absent = not (search.found or search.obstacle or catalog.is_cuda_library(search.name))
    return is_absent and os.path.dirname(search.requester.path) in shipped


def is_private(name: str, families: Container[str]) -> bool:
    """Return whether a library seems to be a project's own, so that no other machine would have it.

    A system's libraries have a version in their names. So may a project's, which then share a `family`.
    """
    if catalog.is_cuda_library(name) or is_torch_library(name) or _OF_A_RUNTIME.match(name):
        return False
    return name.endswith(".so") or family(name) in families


def family(name: str) -> str:
    """Return `llama` for libllama.so.0 and llama-server."""
    return re.split(r"[-_.]", name.removeprefix("lib"))[0]


def stays_behind(shipped: Trees, path: str) -> bool:
    """Return whether a path in the directories is a symlink that breaks when they are moved."""
    if os.path.dirname(path) not in shipped:
        return False
    while target := shipped.fs.read_link(path):
        path = os.path.join(os.path.dirname(path), target)
        if os.path.isabs(target) or os.path.dirname(path) not in shipped:
            return not _OF_THE_SYSTEM.match(target)
    return False


def moved_files(disk: Disk, shipped: Trees, binaries: Sequence[Binary]) -> Files:
    """Return the files, with each search path cut down to the entries that survive the move."""
    bundled = {each.title for each in binaries if catalog.is_cuda_library(each.title)}
    # The directory bundles CUDA libraries because the other machine lacks them.
    files = Files(disk, vanishes=lambda path: os.path.basename(path) in bundled and path not in shipped)

    def kept(binary: Binary, entries: str | None) -> str | None:
        origin = os.path.dirname(binary.path)
        return entries and ":".join(
            entry
            for entry in entries.split(":")
            if _OF_THE_SYSTEM.match(entry)
            or (_ORIGIN.match(entry) and _ORIGIN.sub(lambda _: origin, entry) in shipped)
        )

    for each in binaries:
        moved = replace(each, rpath=kept(each, each.rpath), runpath=kept(each, each.runpath))
        files.plan(moved, aliases=False)
    return files


def stand_ins(binaries: Sequence[Binary], in_place: Sequence[Outcome]) -> dict[str, Binary]:
    """Return the libraries to assume if a search fails: the directory's own copy, or the one found now."""
    found = {x.name: x.found for each in in_place for x in each.resolution.searches if x.found}
    libraries = [each for each in binaries if not each.is_program]
    own = {each.soname: each for each in libraries if each.soname} | {each.title: each for each in libraries}
    return {name: each for name, each in (found | own).items() if not catalog.is_driver_library(name)}
