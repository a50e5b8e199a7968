"""The variables that Windows keeps for the user's account, which each new shell starts with."""

import os
import sys
from typing import Literal

from ..errors import InputError

_MAX_LENGTH = 32_000  # the limit for a variable, less a margin
_ALL_WINDOWS, _SETTING_CHANGE, _UNLESS_HUNG, _TIMEOUT_MS = 0xFFFF, 0x1A, 2, 2000


def remember(variable: Literal["PATH", "CUDA_PATH"], directory: str) -> str:
    """Append a directory to the user's PATH, or set CUDA_PATH to it, and return a confirmation.

    The old PATH stays as it is stored. setx would truncate it, and .NET would expand its %VARIABLES%.
    """
    if sys.platform != "win32":
        raise InputError(
            "remember works only on Windows; set the variable in your shell's startup file instead"
        )
    import ctypes
    import winreg

    if not os.path.isdir(directory):
        raise InputError(f"{directory} is not a directory")
    directory = os.path.abspath(directory)
    if ";" in directory or "%" in directory:
        raise InputError(f"cannot put {directory} in {variable}: Windows would split or expand the path")
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            old, kind = winreg.QueryValueEx(key, variable)
        except FileNotFoundError:
            old, kind = "", winreg.REG_EXPAND_SZ
        if kind not in (winreg.REG_SZ, winreg.REG_EXPAND_SZ) or len(old) + len(directory) > _MAX_LENGTH:
            raise InputError(f"your user {variable} was not changed: it is too long or is not a string")
        entries = (os.path.normpath(winreg.ExpandEnvironmentStrings(each)) for each in old.split(";"))
        if variable == "PATH" and os.path.normcase(directory) in map(os.path.normcase, entries):
            return f"{directory} is already on your user PATH"
        kept = old + ";" * (old[-1:] not in ";") if variable == "PATH" else ""
        winreg.SetValueEx(key, "Path" if variable == "PATH" else variable, 0, kind, kept + directory)
    # Explorer then passes the new value to the programs that it starts.
    everyone, send = ctypes.c_void_p(_ALL_WINDOWS), ctypes.WinDLL("user32").SendMessageTimeoutW
    send(everyone, _SETTING_CHANGE, None, "Environment", _UNLESS_HUNG, _TIMEOUT_MS, None)
    if variable == "PATH":
        return f"appended {directory} to your user PATH for new shells"
    return f"set your user {variable} to {directory} for new shells" + (old and f"; it was {old}")
