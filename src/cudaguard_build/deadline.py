"""A time limit on all that the guard does in one configure."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .native import alarm

_end: ContextVar[float] = ContextVar("end", default=float("inf"))


class TimeIsUp(BaseException):
    """The time limit has passed.

    It does not derive from Exception, so that no step mistakes it for its own failure and continues.
    """


@contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    """Raise TimeIsUp after `seconds`, and again after each further quarter of that.

    The module kills the interpreter after twice the limit, so each cleanup step has to be short.
    """

    def give_up(*_: object) -> None:
        raise TimeIsUp(f"cudaguard timed out after {seconds} s; set CUDAGUARD_TIME_LIMIT to allow more time")

    token = _end.set(time.monotonic() + seconds)
    try:
        with alarm(seconds, seconds / 4, give_up):
            yield
    finally:
        _end.reset(token)


def seconds_left() -> float:
    """Return the time until TimeIsUp, which is infinite outside a configure."""
    return _end.get() - time.monotonic()
