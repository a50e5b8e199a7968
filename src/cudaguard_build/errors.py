"""The two ways in which a check ends without a verdict."""

import errno
import sys
import traceback

from .credentials import mask_credentials

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
# A bare checkout runs without these, until a step needs one.
_DEPENDENCIES = ("packaging", "pefile", "tomli", "webencodings")


class InputError(Exception):
    """What the user passed cannot be checked. The message is one line that names the cause."""


class CannotCheck(Exception):
    """A tool or the system did not give what a check needs. The message is the reason to report."""


def bug_report(error: BaseException, verbose: bool) -> str:
    """Return a one-line description of an internal error. Under `verbose`, also print its traceback."""
    if not verbose:
        return f"{error!r}; set CUDAGUARD_VERBOSE=1 for a traceback"
    print(mask_credentials("".join(traceback.format_exception(error))), end="", file=sys.stderr)
    return repr(error)


def obstacle(error: BaseException) -> str | None:
    """Return a one-line message for an error caused by the machine or its limits, or None for any other."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "there is not enough memory"
    if isinstance(error, RecursionError):
        return f"the input is nested too deeply for Python's limit of {sys.getrecursionlimit():,} calls"
    if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
        return f"{error.filename or 'the output'} cannot be written: {error.strerror}"
    missing = str(error.name).partition(".")[0] if isinstance(error, ModuleNotFoundError) else None
    if missing in _DEPENDENCIES:
        return f"the required package {missing} is not installed for {sys.executable}"
    if isinstance(error, FileNotFoundError) and "No usable temporary directory" in str(error):
        return "no writable temporary directory was found; free up disk space or set TMPDIR"
    return None


def unsupported(system: str) -> CannotCheck:
    return CannotCheck(f"only Windows and Linux with glibc are supported, not {system}")
