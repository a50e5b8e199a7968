"""A pseudo-terminal that stands in for the user's terminal on the command's output."""

import array
import fcntl
import os
import termios
import time
from contextlib import suppress

_OUTPUT_MODES, _LOCAL_MODES = 1, 3  # their places in the list of tcgetattr()
_UNREAD_SECONDS = 0.5


class Terminal:
    """Keeps its size and modes in step with the real terminal, and passes keys to processes that read it.

    The command's standard input stays the real terminal, so what is typed ahead is left for the shell. But
    pagers take their keys from the terminal of their standard error, which is this one.
    """

    def __init__(self, real: int) -> None:
        self._real = real
        self.source, self.inlet = os.openpty()
        self._name = os.ttyname(self.inlet)
        modes = termios.tcgetattr(real)
        modes[_OUTPUT_MODES] &= ~termios.OPOST  # the real terminal does that
        termios.tcsetattr(self.inlet, termios.TCSANOW, modes)
        self._modes = self._first_modes = termios.tcgetattr(self.inlet)
        self._unread_since: float | None = None
        self._has_passed_keys = False
        self.resize()

    def resize(self) -> None:
        with suppress(OSError):
            size = fcntl.ioctl(self._real, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self.source, termios.TIOCSWINSZ, size)

    def synchronize(self) -> None:
        with suppress(OSError, termios.error):
            self._mirror_modes()
            self._pass_keys()

    def _mirror_modes(self) -> None:
        """Give the real terminal the input modes that the command has set on its output, as curses does."""
        if (modes := termios.tcgetattr(self.source)) != self._modes:
            self._modes, self._has_passed_keys, self._unread_since = modes, False, None
            real = termios.tcgetattr(self._real)
            wanted = [*modes[:_OUTPUT_MODES], real[_OUTPUT_MODES], *modes[_OUTPUT_MODES + 1 :]]
            termios.tcsetattr(self._real, termios.TCSANOW, wanted)

    def _pass_keys(self) -> None:
        if not (count := _unread(self._real)):
            self._unread_since = None
            return
        self._unread_since = self._unread_since or time.monotonic()
        if self._is_being_read(time.monotonic() - self._unread_since):
            os.write(self.source, os.read(self._real, count))
            self._has_passed_keys, self._unread_since = True, None

    def _is_being_read(self, unread_seconds: float) -> bool:
        """Return whether a process is waiting for input on this terminal."""
        reader = os.open(self._name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            os.read(reader, 0)
            has_backlog = _unread(reader)
        except BlockingIOError:  # Linux refuses even an empty read while another read is in progress
            return True
        finally:
            os.close(reader)
        # A process that waits in poll() cannot be seen. It has asked for single keys, and nobody takes them.
        wants_keys = self._first_modes[_LOCAL_MODES] & ~self._modes[_LOCAL_MODES] & termios.ICANON
        is_overdue = self._has_passed_keys or unread_seconds > _UNREAD_SECONDS
        return bool(wants_keys and is_overdue and not has_backlog)


def _unread(descriptor: int) -> int:
    count = array.array("i", [0])
    fcntl.ioctl(descriptor, termios.FIONREAD, count)
    return count[0]
