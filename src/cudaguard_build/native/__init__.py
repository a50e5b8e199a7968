"""The system that cudaguard itself runs on: its processes, signals and text encoding.

What differs for the machine that is checked is in `Machine.platform`.
"""

import sys

IS_WINDOWS = sys.platform == "win32"
SYSTEM_NAME = "Windows" if IS_WINDOWS else "Linux"  # as CMake has it

if sys.platform == "win32":
    from .windows import alarm, decode, native_arch, read_at, run_tool
else:
    from .posix import alarm, decode, native_arch, read_at, run_tool

__all__ = ["IS_WINDOWS", "SYSTEM_NAME", "alarm", "decode", "native_arch", "read_at", "run_tool"]
