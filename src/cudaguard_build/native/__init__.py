"""The seam between Linux and Windows: path lists, variables, running tools and time limits.

The layers above choose their binary format, loader and shell by IS_WINDOWS. What only Windows needs of a
layer lies in that layer's directory `windows`, which Linux never imports.
"""

import sys

IS_WINDOWS = sys.platform == "win32"

if sys.platform == "win32":
    from .windows import alarm, decode, environment, find_program, native_arch, read_at, run_tool
else:
    from .posix import alarm, decode, environment, find_program, native_arch, read_at, run_tool

__all__ = [
    "IS_WINDOWS",
    "alarm",
    "decode",
    "environment",
    "find_program",
    "native_arch",
    "read_at",
    "run_tool",
]
