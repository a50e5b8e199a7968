"""Which pip or conda package a file came from."""

import os
import re
from typing import NamedTuple

from ..dist_info import canonical, recorded_sizes
from .machine import Machine

_MAX_DEPTH = 8


class Owner(NamedTuple):
    name: str
    version: str
    manager: str  # pip or conda
    home: str  # the site directory, or conda's prefix


def owner_of(machine: Machine, path: str) -> Owner | None:
    parts = machine.fs.resolve(path).split(os.sep)
    splits = [(os.sep.join(parts[:n]) or "/", "/".join(parts[n:])) for n in range(len(parts) - 1, 0, -1)]
    for parent, relative in splits[:_MAX_DEPTH]:
        listed = os.fsencode(f'"{relative}"')
        for record in machine.fs.names(f"{parent}/conda-meta"):
            if record.count("-") > 1 and listed in machine.fs.read_bytes(f"{parent}/conda-meta/{record}"):
                name, version, _ = record.rsplit("-", 2)
                return Owner(name, version, "conda", parent)
    return next(filter(None, (_wheel_owner(machine, *split) for split in splits[:_MAX_DEPTH])), None)


def _wheel_owner(machine: Machine, site: str, relative: str) -> Owner | None:
    """Return the wheel that a file belongs to.

    Of two wheels that list the file, the one that wrote it last recorded its present size.
    """
    infos = [name for name in machine.fs.names(site) if name.endswith(".dist-info")]
    if relative.startswith("nvidia/"):
        infos = [name for name in infos if name.startswith("nvidia")]
    if not infos:
        return None
    size = machine.fs.size(f"{site}/{relative}")
    claims = []
    for info in infos:
        sizes = recorded_sizes(machine.fs.read_bytes(f"{site}/{info}/RECORD"), re.escape(relative))
        if relative in sizes:
            name, _, version = info.removesuffix(".dist-info").partition("-")
            owner = Owner(canonical(name), version, "pip", site)
            claims.append((size is not None and sizes[relative] == size, owner))
    return max(claims)[1] if claims else None
