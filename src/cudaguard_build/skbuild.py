"""The hook that scikit-build-core 1.0 and later calls for its default settings."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .filesystem import LOCAL
from .local_files import read_bytes
from .module_path import cmake_module

# Each runs the module. Those that the project or the user also defines are left to them.
_INJECTION_POINTS = (
    "CMAKE_PROJECT_TOP_LEVEL_INCLUDES",
    "CMAKE_PROJECT_INCLUDE_BEFORE",
    "CMAKE_PROJECT_INCLUDE",
)
_MAX_DIRS = 20_000


def defaults(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the settings that enable the guard in a project that mentions CUDA.

    Without build isolation this is called for every project, so one that never mentions CUDA gets nothing.
    """
    own = b"\n".join(
        [read_bytes("pyproject.toml"), read_bytes("CMakeLists.txt"), os.fsencode(env.get("CMAKE_ARGS", ""))]
    )
    if b"cuda" not in own.lower() and not any(b"cuda" in read_bytes(path).lower() for path in _cmake_files()):
        return {}
    unused = [name for name in _INJECTION_POINTS if not re.search(rf"\b{name}\b".encode(), own)]
    return {"cmake": {"define": dict.fromkeys(unused or _INJECTION_POINTS, cmake_module().as_posix())}}


def _cmake_files() -> Iterator[str]:
    for (parent, directories, names), _ in zip(LOCAL.walk("."), range(_MAX_DIRS), strict=False):
        is_built = "CMakeCache.txt" in names or "pyvenv.cfg" in names
        directories[:] = [] if is_built else [name for name in directories if not name.startswith(".")]
        for name in () if is_built else names:
            if name == "CMakeLists.txt" or name.endswith(".cmake"):
                yield f"{parent}/{name}"
