"""A model of ldconfig: the cache that it writes, and the symlinks that it makes and removes.

It leaves out the subdirectories for particular processors, such as glibc-hwcaps. Where one new symlink
leads through another in the same directory, the real result depends on the file system's order of entries.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...formats.elf.binary import CRASH, BadFile, Binary
from ...formats.elf.contents import open_contents
from ...formats.elf.read import DAMAGE, Parser, machine_in_header
from ...limits import NAME_BYTES
from ...machine.machine import Machine
from ...machine.rooted import RootedFileSystem
from ...machine.tree import symlink

_LIBRARY_NAME = re.compile(r"(lib|ld-|ld\.so\.|ld64\.so\.)")
_HEADER_BYTES, _TYPE_AT, _ET_DYN = 20, 16, 3
_DT_SONAME = 14


class Scan(NamedTuple):
    cache: dict[str, list[str]]  # by name, in the order in which ld.so tries them
    links: dict[str, str]  # the target of each new or changed symlink
    removed: list[str]  # dangling symlinks; some of them may be among `links` again


def run_ldconfig(machine: Machine, directories: Iterable[str]) -> Scan:
    """Scan directories of an image.

    ldconfig reads a relative one from the root, and ld.so then opens its entries from the working directory.
    """
    fs, scan = machine.fs, Scan({}, {}, [])
    assert isinstance(fs, RootedFileSystem)
    distinct: dict[str, str] = {}
    for directory in filter(None, directories):
        if fs.is_dir(f"/{directory}"):
            distinct.setdefault(fs.resolve(f"/{directory}").rstrip("/"), directory)
    # Each directory is changed before the next is read, whose symlinks may lead into it.
    for real, directory in distinct.items():
        files = [x for x in fs.names(f"{real}/") if _LIBRARY_NAME.match(x) and ".so" in x]
        chosen: dict[str, str] = {}
        # For each name, a file wins over a symlink, and then the highest version wins.
        for _, _, name, file in sorted(_libraries(replace(machine, fs=fs), real, files)):
            chosen[name] = file
        dangling = [f"{real}/{x}" for x in files if ".so." in x and not fs.exists(f"{real}/{x}")]
        scan.removed.extend(dangling)
        fs = fs.changed(dict.fromkeys(dangling))
        for name, file in chosen.items():
            path = f"{real}/{name}"
            scan.cache.setdefault(name, []).append(machine.absolute(f"{directory}/{name}"))
            may_write = fs.is_link(path) or not fs.exists(path)
            if may_write and fs.resolve(path) != fs.resolve(f"{real}/{file}"):
                scan.links[path] = file
                fs = fs.changed({path: symlink(file)})
    return scan


def _libraries(
    machine: Machine, directory: str, files: Iterable[str]
) -> Iterator[tuple[bool, list[tuple[bool, int]], str, str]]:
    """Yield for each library: whether it counts as a file, its version, its cached name, its own name."""
    for file in files:
        if (soname := _soname(machine, path := f"{directory}/{file}")) is None:
            continue
        name = soname or file
        is_for_linking = file.endswith(".so") and name.startswith(file)
        is_link = machine.fs.is_link(path) and (name == file or is_for_linking)
        # A number sorts after any other character.
        key = [(bool(x), int(x) if x else ord(y)) for x, y in re.findall(r"(?s)([0-9]{1,99})|(.)", file)]
        if "/" not in name and name not in (".", ".."):
            yield not is_link, key, file if is_link else name, file


def _soname(machine: Machine, path: str) -> str | None:
    """Return a file's SONAME, "" if it has none, or None if ldconfig skips the file.

    It checks less than ld.so does, so a file that cannot be loaded may hide a good one.
    """
    if machine.fs.is_pending(path):
        return ""
    header = machine.fs.read_bytes(path, _HEADER_BYTES)
    if machine_in_header(header) != machine.arch or header[_TYPE_AT] != _ET_DYN:
        return None
    # Not through the disk's cache, which would keep every library open.
    match machine.platform.read_binary(machine.fs, path):
        case (Binary() as library) | BadFile(linkable=Binary() as library):
            return library.soname or ""
        case BadFile(loader_says=says) if says == CRASH:
            with suppress(OSError, *DAMAGE):
                return _TruncatedFile(path, open_contents(machine.fs.locate(path))).soname()
    return None


class _TruncatedFile(Parser):
    def soname(self) -> str | None:
        """Return the SONAME if the dynamic section is still there, which is all that ldconfig needs."""
        self._read_tags()
        return (self._last_string(_DT_SONAME, NAME_BYTES) or "") if self._tags else None
