"""Processes and signals on Linux."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from .. import limits

decode: Callable[[bytes], str] = os.fsdecode
read_at = os.pread


def native_arch() -> str:
    return os.uname().machine


@contextlib.contextmanager
def alarm(seconds: float, again: float, handler: Callable[..., None]) -> Iterator[None]:
    """Call `handler` in the main thread after `seconds`, and then at intervals of `again`."""
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds, again)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run_tool(
    argv: Sequence[str], env: Mapping[str, str], cwd: str, time_limit: float
) -> "subprocess.CompletedProcess[bytes]":
    """Run a program. At the time limit, kill it and its children and raise TimeoutExpired."""
    with subprocess.Popen(
        argv,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = _output_of(process, time_limit, argv[0])
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)


def _output_of(process: "subprocess.Popen[bytes]", time_limit: float, name: str) -> list[bytes]:
    """Return a tool's stdout and stderr. Unlike communicate(), this stops at a limit on their size."""
    assert process.stdout and process.stderr
    outputs = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    deadline = time.monotonic() + time_limit
    with selectors.DefaultSelector() as selector:
        for pipe in outputs:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(name, time_limit)
            for key, _ in selector.select(left):
                outputs[key.fd] += (chunk := os.read(key.fd, 1 << 16))
                if not chunk:
                    selector.unregister(key.fd)
                if len(outputs[key.fd]) > limits.TOOL_OUTPUT:
                    raise limits.exceeded(f"the output of {name}", limits.TOOL_OUTPUT, "bytes")
    process.wait(max(deadline - time.monotonic(), 0))
    return list(map(bytes, outputs.values()))
