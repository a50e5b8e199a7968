"""The RECORD and METADATA files of a wheel, installed or not."""

import os
import re

from .native import decode

_ROW_AFTER_PATH = rb",[^,\n]*,(\d{0,18})"


def canonical(name: str) -> str:
    """Return a distribution's name as PyPI normalizes it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def recorded_sizes(record: bytes, ending: str) -> dict[str, int | None]:
    """Return the size of each file in a RECORD whose path ends with a pattern.

    The rows are searched for and not parsed, because an environment has up to a million of them.
    """
    text = record.replace(b"\\", b"/")
    ends = re.finditer(b"(%s)" % os.fsencode(ending) + _ROW_AFTER_PATH, text)
    rows = ((text[text.rfind(b"\n", 0, end.start()) + 1 : end.end(1)], end[2]) for end in ends)
    return {decode(path): int(size) if size else None for path, size in rows}


def recorded_top_level(record: bytes) -> frozenset[str]:
    """Return the entries of site-packages in which a RECORD lists files."""
    return frozenset(map(decode, set(re.findall(rb"\n([^/\\,\n]+)", b"\n" + record))))


def declared_requirements(metadata: str) -> list[str]:
    """Return the Requires-Dist fields of a METADATA file."""
    headers = metadata.replace("\r", "").partition("\n\n")[0]
    return re.findall(r"^Requires-Dist: *(.*\S)", headers, re.MULTILINE)
