"""Runs a command, and keeps an excerpt of what it prints. It keeps our console, but its output is piped."""

import errno
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from typing import IO

from ...logs.excerpt import Excerpt
from ...native.command_line import command_line
from ...platforms.local import local_machine
from .finished import Finished

_CHUNK = 1 << 16
_DRAIN_SECONDS = 2  # to wait for late output, since MSBuild leaves processes behind that hold the pipes


def relay(command: Sequence[str], env: Mapping[str, str]) -> Finished:
    """Run a command to its end. Raises OSError if it cannot be started."""
    machine = local_machine(env)
    program = machine.which(f"./{command[0]}") or machine.which(command[0]) or command[0]  # as cmd does
    process = subprocess.Popen(
        command_line([program, *command[1:]]),
        bufsize=0,
        env=dict(env),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    excerpts = [Excerpt(), Excerpt()]
    errors: list[OSError] = []
    threads = [
        threading.Thread(target=_copy, args=(*each, errors), daemon=True)
        for each in zip((process.stdout, process.stderr), (1, 2), excerpts, strict=True)
    ]
    before = signal.signal(signal.SIGINT, lambda *_: None)  # the console signals the command too
    try:
        for thread in threads:
            thread.start()
        process.wait()
    finally:
        signal.signal(signal.SIGINT, before)
    for thread, excerpt in zip(threads, excerpts, strict=True):
        copied = -1
        while thread.is_alive() and copied < excerpt.size:
            copied = excerpt.size
            thread.join(_DRAIN_SECONDS)
    output = b"\n".join(each.text() for each in excerpts)
    return Finished(process.returncode, output, next(iter(errors), None))


def _copy(source: IO[bytes], destination: int, excerpt: Excerpt, errors: list[OSError]) -> None:
    with source:  # if the reader is gone, closing it tells the command so
        try:
            while data := source.read(_CHUNK):
                excerpt.add(data)
                while data:
                    data = data[os.write(destination, data) :]
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows has both for a closed pipe
                errors.append(error)


def end_like(status: int) -> int:
    """Return a status such as 0xC0000135 as the negative number that sys.exit() passes on whole."""
    return status - (1 << 32) if status >= 1 << 31 else status
