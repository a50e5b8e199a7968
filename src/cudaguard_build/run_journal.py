"""Communication between `cudaguard run` and its child processes, through variables and a journal file.

The CMake files of `run` (bin/cmake, Arm.cmake and the two templates) use these names too.
"""

import json
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from .local_files import read_text

DIR_VARIABLE = "_CUDAGUARD_RUN"
MODULE_VARIABLE = "_CUDAGUARD_RUN_MODULE"
SCRIPTS_VARIABLE = "_CUDAGUARD_RUN_SCRIPTS"  # the directory of Arm.cmake, with a final slash
PYTHON_VARIABLE = "_CUDAGUARD_RUN_PYTHON"
TOOLS_VARIABLE = "_CUDAGUARD_RUN_TOOLS"  # the directory of the real CMake
OPTIONS_VARIABLE = "_CUDAGUARD_RUN_OPTIONS"  # the flags that `run` was given, as a JSON list
STAND_IN_DIRECTORY = "/CudaGuard/bin"
SKBUILD_VARIABLE = "SKBUILD_CMAKE_DEFINE"
# CMake copies this value into CMakeSystem.cmake. Outside of `run` it names a file that does not exist.
SKBUILD_DEFINE = (
    f'CMAKE_SYSTEM_CUSTOM_CODE=include("$ENV{{{SCRIPTS_VARIABLE}}}CudaGuardByRun.cmake" OPTIONAL)'
)
_BUILD_VARIABLE_PREFIXES = (
    "LD_",
    "NVCC_",
    "CUDA_VISIBLE_DEVICES",
    "PATH",
    "LIBRARY_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
)


class Entry(NamedTuple):
    """One event below `run`.

    "made" is a file or directory to remove afterwards. The others are about a build directory: it was "used"
    or "configured", it is "cpu-only" although CUDA is expected, its check is "deferred" until CMake has
    generated it, or it has a verdict.
    """

    kind: Literal["made", "used", "configured", "cpu-only", "deferred", "passed", "warned", "stopped"]
    path: str
    message: str = ""
    variables: Mapping[str, str] = {}  # of a deferred check: its settings
    environment: int = 0  # of a deferred check: the fingerprint of CMake's environment


VERDICTS = ("passed", "warned", "stopped")


def is_under_run(env: Mapping[str, str]) -> bool:
    return OPTIONS_VARIABLE in env


def run_options(env: Mapping[str, str]) -> list[str]:
    """Return the flags of the `run` that this process is below."""
    options: list[str] = json.loads(env[OPTIONS_VARIABLE])
    return options


def write_entry(env: Mapping[str, str], entry: Entry) -> None:
    """Add to the journal, if this process is below `run`."""
    if directory := env.get(DIR_VARIABLE):
        with suppress(OSError), open(f"{directory}/journal", "ab", buffering=0) as file:
            file.write(f"{json.dumps(entry._replace(path=os.path.realpath(entry.path)))}\n".encode())


def read_entries(env: Mapping[str, str]) -> list[Entry]:
    lines = read_text(f"{directory}/journal").split("\n") if (directory := env.get(DIR_VARIABLE)) else []
    entries = []
    for line in lines:
        with suppress(ValueError):  # the last line is empty, still being written, or cut off by a full disk
            entries.append(Entry(*json.loads(line)))
    return entries


def fingerprint(env: Mapping[str, str]) -> int:
    """Return a checksum of the variables that decide how a configured build compiles, links and loads."""
    relevant = sorted(item for item in env.items() if item[0].startswith(_BUILD_VARIABLE_PREFIXES))
    return zlib.crc32(ascii(relevant).encode())


def users_own(env: Mapping[str, str]) -> dict[str, str | None]:
    """Return the variables that `run` extended, as they are in the user's shell, where a fix is pasted."""
    if DIR_VARIABLE not in env:
        return {}
    own: dict[str, str | None] = {}
    if "PATH" in env:
        entries = env["PATH"].split(os.pathsep)
        own["PATH"] = os.pathsep.join(each for each in entries if not each.endswith(STAND_IN_DIRECTORY))
    if SKBUILD_DEFINE in (defines := env.get(SKBUILD_VARIABLE, "")):
        own[SKBUILD_VARIABLE] = defines.replace(SKBUILD_DEFINE, "").removeprefix(";") or None
    return own
