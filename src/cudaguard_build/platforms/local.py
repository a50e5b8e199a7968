"""This computer as a Machine. Only the entry points call these functions."""

import contextlib
import os
import sys
from collections.abc import Mapping

from ..errors import unsupported
from ..filesystem import LOCAL
from ..local_files import list_dir, working_directory
from ..machine.machine import Machine
from ..machine.runner import LocalRunner
from ..native import IS_WINDOWS, native_arch
from .linux.platform import LINUX
from .windows.platform import WINDOWS


def local_machine(env: Mapping[str, str]) -> Machine:
    platform = WINDOWS if IS_WINDOWS else LINUX
    return Machine(LOCAL, LocalRunner(), platform, native_arch(), env, working_directory())


def require_a_supported_system() -> None:
    """Raise CannotCheck anywhere but on Windows, and on Linux with glibc."""
    if IS_WINDOWS:
        return
    system = "macOS" if sys.platform == "darwin" else sys.platform
    if system == "linux":
        with contextlib.suppress(ValueError, OSError):
            if os.confstr("CS_GNU_LIBC_VERSION"):
                return
        if not any(name.startswith("ld-musl") for name in list_dir("/lib")):
            return  # a Python that is linked statically
        system = "musl"
    raise unsupported(system)
