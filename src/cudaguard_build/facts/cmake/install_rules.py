"""Where each binary is installed, and what installing does to its RUNPATH. The file API omits the latter."""

import re

from ...host import read_text
from ..scene import Install

_TEXT = r'("(?:[^"\\]|\\.)*"|\[=*\[.*?\]=*\])'  # newer releases bracket what holds a $
_INSTALL = re.compile(
    rf" DESTINATION {_TEXT} TYPE (?:EXECUTABLE|SHARED_LIBRARY|MODULE)\b[^\"]*FILES\s+{_TEXT}"
)
_CHANGE = re.compile(rf"OLD_RPATH {_TEXT}\s+NEW_RPATH {_TEXT}")


def read_install_rules(script: str, prefix: str) -> dict[str, Install]:
    """By the path of the built file."""
    rules: dict[str, Install] = {}
    for section in read_text(script).split("file(INSTALL"):
        if install := _INSTALL.match(section):
            folder = _value(install[1]).replace("${CMAKE_INSTALL_PREFIX}", prefix)
            change = _CHANGE.search(section)
            old, new = map(_value, change.groups()) if change else ("", "")
            rules.setdefault(_value(install[2]), Install(folder, old, new))
    return rules


def _value(text: str) -> str:
    if text.startswith("["):
        return re.sub(r"^\[=*\[|\]=*\]$", "", text)
    return re.sub(r"\\(.)", r"\1", text[1:-1])
