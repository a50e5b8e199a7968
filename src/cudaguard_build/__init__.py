"""Stops a doomed CUDA build at configure, with the cause and a fix that works."""

from .api import diagnose, probe
from .commands.torch_extension import guard_torch_extension
from .errors import InputError
from .module_path import cmake_module
from .report import Finding, Fix, Report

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
