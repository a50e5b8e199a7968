"""Tests whether CUDA works by loading libcuda in a child process. Only `--confirm` does this."""

import ast
import sys
from dataclasses import replace
from typing import NamedTuple

from ..errors import CannotCheck
from .machine import Machine

_TIME_LIMIT_FACTOR = 3  # a node with many idle GPUs has to wake each of them
_SCRIPT = """
import ctypes, sys
cuda, number, devices, failures = ctypes.CDLL(sys.argv[1]), ctypes.c_int(), [], []

def works(call, *arguments, device=None):
    if error := getattr(cuda, call)(*arguments):
        failures.append((call, error, device))
    return not error

if works("cuInit", 0) and works("cuDeviceGetCount", ctypes.byref(number)) and not number.value:
    failures.append(("cuDeviceGetCount", 100, None))
for index in range(number.value):
    handle, name, context = ctypes.c_int(), ctypes.create_string_buffer(256), ctypes.c_void_p()
    if works("cuDeviceGet", ctypes.byref(handle), index, device=index):
        if works("cuDeviceGetName", name, len(name), handle, device=index):
            devices.append(name.value.decode(errors="replace"))
            if works("cuDevicePrimaryCtxRetain", ctypes.byref(context), handle, device=index):
                getattr(cuda, "cuDevicePrimaryCtxRelease_v2", int)(handle.value)
print(ascii((failures, devices, number.value)))
"""
_OUT_OF_MEMORY, _UNAVAILABLE = 2, 46


class Answer(NamedTuple):
    """The most serious failure, if any. After a hang or a crash, `error` is None and `call` describes it."""

    call: str
    error: int | None
    device: int | None = None
    devices: tuple[str, ...] = ()  # the names of the devices that were reached
    usable: int = 0  # the number on which a context was created

    @property
    def is_busy(self) -> bool:
        """Whether the failure is only that another job has filled or reserved a GPU."""
        return self.device is not None and self.error in (_OUT_OF_MEMORY, _UNAVAILABLE)

    @property
    def works(self) -> bool:
        """Whether CUDA can be used now."""
        return self.error == 0 or (self.is_busy and self.usable > 0)


def ask_driver(machine: Machine, library: str) -> Answer:
    """Initialize CUDA, list the devices, and create a context on each."""
    patient = replace(machine, time_limit=_TIME_LIMIT_FACTOR * machine.time_limit)
    try:
        done = patient.run([sys.executable, "-I", "-S", "-c", _SCRIPT, library])
    except CannotCheck:
        return Answer(f"it did not respond within {patient.time_limit:g} s", None)
    try:
        failures, devices, count = ast.literal_eval(done.stdout.strip().rpartition("\n")[2])
    except (ValueError, SyntaxError, TypeError):
        message = done.stderr.strip().rpartition("\n")[2][:300]
        return Answer(message or f"the process that queried it exited with status {done.status}", None)
    usable = max(count - len(failures), 0)
    answers = [Answer(call, error, device, tuple(devices), usable) for call, error, device in failures]
    return min(answers, key=lambda each: each.is_busy, default=Answer("", 0, None, tuple(devices), usable))
