"""Processes and signals on Windows."""

import _thread
import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO

from .. import limits
from .command_line import command_line

assert sys.platform == "win32"

_DRAIN_SECONDS = 1  # how long to wait for a pipe after the exit, since a child process may hold it open


def native_arch() -> str:
    return "aarch64" if sysconfig.get_platform() == "win-arm64" else "x86_64"


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape").replace("\r\n", "\n")


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


@contextlib.contextmanager
def alarm(seconds: float, again: float, handler: Callable[..., None]) -> Iterator[None]:
    """Call `handler` in the main thread after `seconds`, and then at intervals of `again`."""
    cancelled = threading.Event()

    def ring() -> None:
        delay = seconds
        while not cancelled.wait(delay):
            _thread.interrupt_main(signal.SIGTERM)  # which Windows itself never sends
            delay = again

    signal.signal(signal.SIGTERM, handler)
    threading.Thread(target=ring, daemon=True).start()
    try:
        yield
    finally:
        cancelled.set()


def run_tool(
    argv: Sequence[str], env: Mapping[str, str], cwd: str, time_limit: float
) -> "subprocess.CompletedProcess[bytes]":
    """Run a program. At the time limit, kill it and its children and raise TimeoutExpired."""
    process = subprocess.Popen(
        command_line(argv),
        bufsize=0,
        env=dict(env),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    outputs = [bytearray(), bytearray()]
    pipes = zip((process.stdout, process.stderr), outputs, strict=True)
    readers = [threading.Thread(target=_read_all, args=pair, daemon=True) for pair in pipes]
    deadline = time.monotonic() + time_limit
    with _killed_on_error(process):
        for reader in readers:
            reader.start()
        while process.poll() is None and max(map(len, outputs)) <= limits.TOOL_OUTPUT:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(argv[0], time_limit)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)  # a longer wait would hold up Ctrl-C and the alarm
        for reader in readers:
            reader.join(_DRAIN_SECONDS)
        if max(map(len, outputs)) > limits.TOOL_OUTPUT:
            raise limits.exceeded(f"the output of {argv[0]}", limits.TOOL_OUTPUT, "bytes")
    return subprocess.CompletedProcess(argv, process.returncode, *map(bytes, outputs))


def _read_all(pipe: IO[bytes], output: bytearray) -> None:
    with pipe:
        while len(output) <= limits.TOOL_OUTPUT and (chunk := pipe.read(1 << 16)):
            output += chunk


@contextlib.contextmanager
def _killed_on_error(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Keep a process and its children in a job, and kill them all if the body raises."""
    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateJobObjectW.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    kernel.AssignProcessToJobObject(job, ctypes.c_void_p(process._handle))  # type: ignore[attr-defined]
    try:
        yield
    except BaseException:
        kernel.TerminateJobObject(job, 1)
        process.kill()
        raise
    finally:
        kernel.CloseHandle(job)
