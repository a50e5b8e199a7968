"""Reads CMake presets: their build directories, and the settings with which they would undo a fix."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import CannotCheck, obstacle
from ...local_files import read_text
from ...native import SYSTEM_NAME

_KEYS_THAT_DEFINE = {"installDir": "CMAKE_INSTALL_PREFIX", "toolchainFile": "CMAKE_TOOLCHAIN_FILE"}


@dataclass(frozen=True)
class Preset:
    name: str
    variables: frozenset[str]
    environment: frozenset[str]


def read_preset(source: str, name: str) -> Preset:
    """Return a configure preset with all that it inherits. CMake has checked the files' shape already."""
    variables: set[str] = set()
    environment: set[str] = set()
    for preset in _lineage(source, "configure", name):
        variables.update(preset.get("cacheVariables", ()))
        variables.update(name for key, name in _KEYS_THAT_DEFINE.items() if key in preset)
        environment.update(preset.get("environment", ()))
    return Preset(name, frozenset(variables), frozenset(environment))


def binary_dir(source: str, kind: str, name: str, env: Mapping[str, str]) -> str | None:
    """Return the build directory of a configure, build or workflow preset.

    The result is "" if the preset names none, and None if it cannot be determined.
    """
    try:
        return _binary_dir(source, kind, name, env)
    except CannotCheck:
        return None


def _binary_dir(source: str, kind: str, name: str, env: Mapping[str, str]) -> str | None:
    if kind != "configure":
        presets = _lineage(source, kind, name)
        firsts = (x.get("configurePreset") or x.get("steps", [{}])[0].get("name") for x in presets)
        name = next(filter(None, firsts), "")
    lineage = list(_lineage(source, "configure", name))
    if not lineage[0]:
        return None
    macros = {
        "${sourceDir}": source,
        "${sourceParentDir}": os.path.dirname(source),
        "${sourceDirName}": os.path.basename(source),
        "${presetName}": name,
        "${hostSystemName}": SYSTEM_NAME,
        "${generator}": next((each["generator"] for each in lineage if "generator" in each), ""),
    }
    own = {key: value or "" for x in reversed(lineage) for key, value in x.get("environment", {}).items()}

    def expanded(match: re.Match[str]) -> str:
        if not match[1]:
            return macros.get(match[0], match[0])
        return str({**env, **(own if match[1] == "env" else {})}.get(match[2], ""))

    directory = next((each["binaryDir"] for each in lineage if "binaryDir" in each), "")
    for _ in range(3):  # a variable may name others
        directory = re.sub(r"\$(p?env)?\{(\w+)\}", expanded, directory)
    return None if "$" in directory.replace(source, "") else directory and os.path.join(source, directory)


def _lineage(source: str, kind: str, name: str) -> Iterator[dict[str, Any]]:
    """Yield a preset and then those that it inherits from, in order of precedence."""
    presets: dict[str, Any] = {}
    files = [os.path.join(source, file) for file in ("CMakeUserPresets.json", "CMakePresets.json")]
    for path in files:
        try:
            data = json.loads(read_text(path).removeprefix("\ufeff") or "{}")
        except RecursionError as error:
            raise CannotCheck(f"{path} cannot be read: {obstacle(error)}") from None
        presets.update((preset["name"], preset) for preset in data.get(f"{kind}Presets", []))
        for included in data.get("include", []):
            here = os.path.dirname(path)
            expanded = included.replace("${sourceDir}", source).replace("${fileDir}", here)
            included = os.path.join(here, expanded)
            files += [] if os.path.realpath(included) in map(os.path.realpath, files) else [included]
    pending = [name]
    while pending:
        yield (preset := presets.pop(pending.pop(0), {}))
        parents = preset.get("inherits", [])
        pending[:0] = [parents] if isinstance(parents, str) else parents
