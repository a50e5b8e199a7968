"""The DLLs that Windows supplies, and the directories that it keeps them in."""

import os
import re

from ...machine.machine import Machine

# The loader takes these from the system, ignoring other copies: the API sets, and the Known DLLs that every
# release since Windows 10 has.
_PART_OF_WINDOWS = re.compile(
    r"((api|ext)-ms-.*|advapi32|combase|comdlg32|gdi32|gdiplus|imagehlp|imm32|kernel32|kernelbase|msvcrt"
    r"|normaliz|ntdll|ole32|oleaut32|psapi|rpcrt4|sechost|setupapi|shcore|shell32|shlwapi|ucrtbase|user32"
    r"|wldap32|ws2_32)\.dll",
    re.IGNORECASE,
)
_VC_RUNTIME = re.compile(r"(vcruntime|msvcp|vcomp|concrt|vccorlib|vcamp)140(_\w+)?\.dll", re.IGNORECASE)


def is_part_of_windows(name: str) -> bool:
    return bool(_PART_OF_WINDOWS.fullmatch(name))


def is_vc_runtime(name: str) -> bool:
    """Return whether a DLL belongs to the Visual C++ runtime, which is installed separately from Windows."""
    return bool(_VC_RUNTIME.fullmatch(name))


def system_dirs(machine: Machine) -> list[str]:
    """Return System32, System and the Windows directory."""
    windows = machine.env.get("SystemRoot") or os.environ.get("SYSTEMROOT", "C:\\Windows")
    # A 32-bit Python sees the 64-bit directory only under this name.
    system32 = "Sysnative" if machine.fs.is_dir(os.path.join(windows, "Sysnative")) else "System32"
    return [os.path.join(windows, system32), os.path.join(windows, "System"), windows]
