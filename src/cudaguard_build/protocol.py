"""The protocol between the CMake module and Python. cmake/write_protocol.py gives the module these names.

The module writes tables and starts Python with the build directory and CMake's own directory under /proc.
Python writes the report and the repairs, prints the message, and exits with a Status.

A table's rows end with ROW_END, and their fields are separated by FIELD_END. A row is its kind, a key, and
values. A row whose kind starts with # names the columns of that kind.
"""

from collections.abc import Mapping
from enum import Enum, IntEnum
from typing import NamedTuple

FIELD_END, ROW_END = "\x1f", "\x1e"
# Holds the build directory during a rehearsal. The module then only writes REHEARSED and applies repairs.
REHEARSAL_VARIABLE = "_CUDAGUARD_REHEARSAL"
# Holds the directory of a trial build, in each process that it starts.
TRIAL_VARIABLE = "_CUDAGUARD_TRIAL"


class File(Enum):
    """Paths below the build directory."""

    SCRATCH = "CMakeFiles/CudaGuard"  # removed after each call
    CACHE = f"{SCRATCH}/cache"  # a table of the cache as it stands in memory
    SETTINGS = f"{SCRATCH}/settings"  # a table of the Request
    REHEARSED = f"{SCRATCH}/rehearsed"  # like DECLARED, for a rehearsal
    LASTING = ".cmake/CudaGuard"  # not under CMakeFiles, which people delete while they keep the cache
    DECLARED = f"{LASTING}/declared"  # tables of what the project has declared by the END
    REPAIRS = f"{LASTING}/repairs"  # a file of linker flags for each place on the line and type of target
    BY_RUN = f"{LASTING}/ByRun.cmake"  # what `cudaguard run` has CMakeSystem.cmake include
    REACHED = f"{LASTING}/reached"  # written by each guarded configure under `run`
    TRIAL = f"{LASTING}/trial.json"  # the results of the last trial builds
    REPORT = "cudaguard-report.json"
    LINKED_TOOLKIT = "cudaguard-toolkit"

    def under(self, build_dir: str) -> str:
        return f"{build_dir}/{self.value}"


class Phase(Enum):
    """The point of the configure at which the module calls."""

    START = "start"  # under REPAIR, before the project looks for CUDA
    BEFORE_ENABLE = "before-enable"  # on Windows, where CMake gives up before any variable shows it
    ENABLE = "enable"  # enable_language(CUDA) is failing
    FIND = "find"  # find_package(CUDAToolkit) is failing
    FIND_CUDA = "find-cuda"  # the older find_package(CUDA REQUIRED) is failing
    FIND_ADD_ON = "find-add-on"  # a required find_package() of cuDNN or NCCL is failing
    END = "end"
    END_WITHOUT_CUDA = "none"  # though CUDA was looked for, or is expected


class Status(IntEnum):
    """Python's exit status. Any other value means that Python itself failed."""

    LINE = 10  # show the text, if any, as a status line
    WARNING = 11
    STOP = 12
    TRY_ANOTHER_PYTHON = 13  # with the reason, if this Python could start the package


class Request(NamedTuple):
    phase: Phase
    needs_cuda: bool  # the project cannot go on without it
    time_limit: int  # in seconds
    variables: Mapping[str, str]  # CUDAGUARD_*, and a few of CMake's


def parse_request(table: Mapping[str, str]) -> Request:
    """Parse the rows of File.SETTINGS."""
    return Request(Phase(table["PHASE"]), table["NEEDS_CUDA"] == "TRUE", int(table["TIME_LIMIT"]), table)
