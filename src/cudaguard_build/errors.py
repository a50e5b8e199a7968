"""The two ways in which a check ends without a verdict."""

import errno

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class InputError(Exception):
    """What the user passed cannot be checked. The message is one line that names the cause."""


class CannotCheck(Exception):
    """A tool or the system did not give what a check needs. The message is the reason to report."""


def obstacle(error: BaseException) -> str | None:
    """Return a plain line for an error that the machine's limits have caused, and None for any other."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "there is not enough memory"
    if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
        return f"{error.filename or 'the output'} cannot be written: {error.strerror}"
    if isinstance(error, FileNotFoundError) and "No usable temporary directory" in str(error):
        return "no temporary folder can be written to; free some room, or set TMPDIR"
    return None
