"""Which pip or conda package a file came from."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ..host import list_folder, read_bytes

_DEEPEST = 8


class Owner(NamedTuple):
    name: str
    version: str
    manager: str  # pip or conda
    home: str  # the site folder, or conda's prefix


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def owner_of(path: str) -> Owner | None:
    real = Path(os.path.realpath(path))
    parents = real.parents[:_DEEPEST]
    for parent in parents:
        listed = os.fsencode(f'"{real.relative_to(parent)}"')
        for record in list_folder(f"{parent}/conda-meta"):
            if record.count("-") > 1 and listed in read_bytes(f"{parent}/conda-meta/{record}"):
                name, version, _ = record.rsplit("-", 2)
                return Owner(name, version, "conda", str(parent))
    return next(filter(None, (_wheel_owner(real, parent) for parent in parents)), None)


def _wheel_owner(file: Path, site: Path) -> Owner | None:
    """Of two wheels that list the file, the one that wrote it last recorded its present size."""
    relative = file.relative_to(site)
    infos = [name for name in list_folder(str(site)) if name.endswith(".dist-info")]
    if relative.parts[0] == "nvidia":
        infos = [name for name in infos if name.startswith("nvidia")]
    size = file.stat().st_size if file.exists() else None
    line = re.compile(rb"^%s,[^,\n]*,(\d*)" % re.escape(os.fsencode(relative)), re.MULTILINE)
    claims = []
    for info in infos:
        if match := line.search(read_bytes(f"{site}/{info}/RECORD")):
            name, _, version = info.removesuffix(".dist-info").partition("-")
            claims.append((int(match[1] or -1) == size, Owner(canonical(name), version, "pip", str(site))))
    return max(claims)[1] if claims else None
