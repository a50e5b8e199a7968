"""What `cudaguard run` and the processes below it tell each other, through variables and a temporary folder.

The CMake files of `run` (bin/cmake, Arm.cmake and the two templates) use these names too.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from .host import read_text

FOLDER_VARIABLE = "_CUDAGUARD_RUN"
MODULE_VARIABLE = "_CUDAGUARD_RUN_MODULE"
PYTHON_VARIABLE = "_CUDAGUARD_RUN_PYTHON"
ARM_SCRIPT = "arm.cmake"
SHIM_FOLDER = "/CudaGuard/bin"


class Entry(NamedTuple):
    """A file or folder to take away afterwards, a build folder that was used, or the verdict on one."""

    kind: Literal["made", "used", "passed", "warned", "stopped"]
    path: str
    message: str = ""


def write_entry(env: Mapping[str, str], entry: Entry) -> None:
    """Add to the journal, if this process is below `run`."""
    if folder := env.get(FOLDER_VARIABLE):
        with suppress(OSError), open(f"{folder}/journal", "ab", buffering=0) as file:
            file.write(f"{json.dumps(entry)}\n".encode())


def read_entries(folder: str) -> list[Entry]:
    lines = read_text(f"{folder}/journal").split("\n")[:-1]  # the last is empty, or is being written
    return [Entry(*json.loads(line)) for line in lines]


def cmake_argument(folder: str) -> str:
    """Return what `run` adds to CMAKE_ARGS."""
    return f"-C{folder}/{ARM_SCRIPT}"


def users_own(env: Mapping[str, str]) -> dict[str, str | None]:
    """Return the variables that `run` has added to, as the user has them. A fix is pasted there."""
    if not (folder := env.get(FOLDER_VARIABLE)):
        return {}
    path = (each for each in env.get("PATH", "").split(os.pathsep) if not each.endswith(SHIM_FOLDER))
    arguments = env.get("CMAKE_ARGS", "").replace(cmake_argument(folder), "").strip()
    return {"PATH": os.pathsep.join(path), "CMAKE_ARGS": arguments or None}
