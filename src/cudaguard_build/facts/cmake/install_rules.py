"""Where each binary is installed, and what installing does to its RUNPATH. The file API omits the latter."""

import os
import re
from collections.abc import Iterator

from ...host import read_text
from ..scene import Install

_TEXT = r'("(?:[^"\\]|\\.)*"|\[=*\[.*?\]=*\])'  # newer releases bracket what holds a $
_PREFIX = re.compile(rf"set\(CMAKE_INSTALL_PREFIX {_TEXT}\)")
_INSTALL = re.compile(rf" DESTINATION {_TEXT} TYPE (?!DIRECTORY)\w+[^\"]*FILES((?:\s+{_TEXT})+)")
_CHANGE = re.compile(rf"OLD_RPATH {_TEXT}\s+NEW_RPATH {_TEXT}")


def read_install_rules(script: str) -> Iterator[tuple[str, Install]]:
    """Each file that the script copies, with where it goes."""
    head, *sections = read_text(script).split("file(INSTALL")
    prefix = _PREFIX.search(head)
    for section in sections:
        if prefix and (install := _INSTALL.match(section)):
            folder = os.path.normpath(
                _value(install[1]).replace("${CMAKE_INSTALL_PREFIX}", _value(prefix[1]))
            )
            change = _CHANGE.search(section)
            old, new = map(_value, change.groups()) if change else ("", "")
            for source in re.findall(_TEXT, install[2]):
                yield _value(source), Install(folder, old, new)


def _value(text: str) -> str:
    if text.startswith("["):
        return re.sub(r"^\[=*\[|\]=*\]$", "", text)
    return re.sub(r"\\(.)", r"\1", text[1:-1])
