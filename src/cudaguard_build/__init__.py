"""Stop a broken CUDA build at configure time, with the cause and a fix."""

from .api import diagnose, probe
from .commands.torch_extension import guard_torch_extension
from .errors import InputError
from .module_path import cmake_module
from .report import Finding, Fix, Report

__version__ = "0.2.0"

__all__ = [
    "Finding",
    "Fix",
    "InputError",
    "Report",
    "cmake_module",
    "diagnose",
    "guard_torch_extension",
    "probe",
]
