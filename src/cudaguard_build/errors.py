"""The two ways in which a check ends without a verdict."""


class InputError(Exception):
    """What the user passed cannot be checked. The message is one line that names the cause."""


class CannotCheck(Exception):
    """A tool or the system did not give what a check needs. The message is the reason to report."""
