"""A status line on the terminal during a slow check. It is erased when the check ends."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_DELAY, _INTERVAL = 2.0, 0.25
_steps: list[str] = []


@contextmanager
def step(name: str) -> Iterator[None]:
    """Name what is being done, for the status line."""
    _steps.append(name)
    try:
        yield
    finally:
        _steps.remove(name)


@contextmanager
def show_progress(activity: str, *, verbose: bool, descriptor: int = 2) -> Iterator[None]:
    """Show the current step, or else `activity`, once two seconds have passed.

    Nothing is shown unless `descriptor` is a terminal, nor with `verbose`, whose log would be overwritten.
    """
    done = threading.Event()
    thread = threading.Thread(target=_draw, args=(descriptor, activity, done), daemon=True)
    if not verbose and os.isatty(descriptor) and os.environ.get("TERM") != "dumb":
        with suppress(RuntimeError):  # the limit on threads has been reached
            thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.is_alive():
            thread.join()


def _draw(descriptor: int, activity: str, done: threading.Event) -> None:
    start, width = time.monotonic(), 0
    with suppress(OSError):  # a terminal that has gone away must not change the result
        while not done.wait(_INTERVAL if width else _DELAY):
            if _is_in_background(descriptor):
                continue
            line = f"cudaguard: {[activity, *_steps][-1]}... {time.monotonic() - start:.0f} s"
            # A line that wraps could not be erased.
            width = min(max(width, len(line)), (os.get_terminal_size(descriptor).columns or 80) - 1)
            os.write(descriptor, f"\r{line:{width}.{width}}".encode())
        if width:
            os.write(descriptor, f"\r{'':{width}}\r".encode())


def _is_in_background(descriptor: int) -> bool:
    # Windows has no job control, and the terminal that `run` gives its command controls no process.
    with suppress(AttributeError, OSError):
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    return False
