"""What a configure preset pins: a fix to any of that would be undone by the next `cmake --preset`."""

import json
import os
from typing import Any

from ...host import read_text
from ...records import record

_KEYS_THAT_DEFINE = {"installDir": "CMAKE_INSTALL_PREFIX", "toolchainFile": "CMAKE_TOOLCHAIN_FILE"}


@record(frozen=True)
class Preset:
    name: str
    variables: frozenset[str]
    environment: frozenset[str]


def read_preset(source: str, name: str) -> Preset:
    """Return a preset with all that it inherits. CMake has checked the files' shape already."""
    presets: dict[str, Any] = {}
    files = [os.path.join(source, file) for file in ("CMakeUserPresets.json", "CMakePresets.json")]
    for path in files:
        data = json.loads(read_text(path).removeprefix("\ufeff") or "{}")
        presets.update((preset["name"], preset) for preset in data.get("configurePresets", []))
        for included in data.get("include", []):
            here = os.path.dirname(path)
            included = os.path.join(
                here, included.replace("${sourceDir}", source).replace("${fileDir}", here)
            )
            files += [] if included in files else [included]
    variables: set[str] = set()
    environment: set[str] = set()
    lineage = [name]
    for member in lineage:
        preset = presets.get(member, {})
        variables.update(preset.get("cacheVariables", ()))
        variables.update(name for key, name in _KEYS_THAT_DEFINE.items() if key in preset)
        environment.update(preset.get("environment", ()))
        parents = preset.get("inherits", [])
        lineage += [parents] if isinstance(parents, str) else parents
    return Preset(name, frozenset(variables), frozenset(environment))
