"""A model of ldconfig: the cache that it writes, and the symlinks that it makes."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...formats.elf.binary import Binary
from ...machine.machine import Machine

_LIBRARY_NAME = re.compile(r"(lib|ld-|ld\.so\.|ld64\.so\.)")


class Scan(NamedTuple):
    cache: dict[str, list[str]]  # by name, in the order in which ld.so tries them
    links: dict[str, str]  # the target of each new or changed symlink


def run_ldconfig(machine: Machine, directories: Iterable[str]) -> Scan:
    fs, scan = machine.fs, Scan({}, {})
    distinct: dict[str, str] = {}
    for directory in filter(os.path.isabs, directories):
        distinct.setdefault(fs.resolve(directory), directory)
    for directory in distinct.values():
        chosen: dict[str, str] = {}
        # For each name, a file wins over a symlink, and then the highest version wins.
        for _, _, name, file in sorted(_libraries(machine, directory)):
            chosen[name] = file
        for name, file in chosen.items():
            path = f"{directory}/{name}"
            scan.cache.setdefault(name, []).append(path)
            may_write = fs.is_link(path) or not fs.exists(path)
            if may_write and fs.resolve(path) != fs.resolve(f"{directory}/{file}"):
                scan.links[path] = file
    return scan


def _libraries(machine: Machine, directory: str) -> Iterator[tuple[bool, list[str | int], str, str]]:
    """Yield for each library: whether it counts as a file, its version, its cached name, its own name."""
    for file in machine.fs.names(directory):
        if not (_LIBRARY_NAME.match(file) and ".so" in file):
            continue
        # Not through the disk's cache, which would keep every library open.
        library = machine.platform.read_binary(machine.fs, path := f"{directory}/{file}")
        if isinstance(library, Binary) and library.arch == machine.arch:
            name = library.soname or file
        elif machine.fs.is_pending(path):
            name = file
        else:
            continue
        is_for_linking = file.endswith(".so") and name.startswith(file)
        is_link = machine.fs.is_link(path) and (name == file or is_for_linking)
        key = [
            int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,99})", file))
        ]
        if "/" not in name and name not in (".", ".."):
            yield not is_link, key, file if is_link else name, file
