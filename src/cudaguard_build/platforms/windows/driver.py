"""The NVIDIA driver on Windows: the nvcuda.dll that the loader takes, and nvidia-smi."""

import os
from functools import cached_property

from ...formats.elf.binary import Binary
from ...machine.driver import NAME, Driver
from ...machine.gpus import ask_nvidia_smi
from ...machine.versions import numbers, version_text
from .system_dlls import system_dirs


class WindowsDriver(Driver):
    @cached_property
    def flaw(self) -> str | None:
        return self.search.obstacle.what if self.search.obstacle else None

    @cached_property
    def installed(self) -> Binary | None:
        """The copy in System32, which is the only one that NVIDIA's installer makes."""
        found = self.disk.read(os.path.join(system_dirs(self.machine)[0], NAME))
        return found if isinstance(found, Binary) else None

    @cached_property
    def others(self) -> list[Binary]:
        return [self.installed] if self.installed and self.flaw else []

    @cached_property
    def version(self) -> str | None:
        if not self.library:
            return None
        told = (row[0] for row in ask_nvidia_smi(self.machine, "driver_version"))
        return next((each for each in told if len(numbers(each)) > 1), None) or version_text(
            self.library.path
        )

    @cached_property
    def wsl_library(self) -> Binary | None:
        return None

    @cached_property
    def module_version(self) -> str | None:
        return None

    @cached_property
    def is_tegra(self) -> bool:
        return False

    @property
    def has_no_module(self) -> bool:
        return False

    @property
    def is_forward_compatible(self) -> bool:
        return False

    @property
    def in_container(self) -> bool:
        return False
