"""Delivers each signal to the command exactly once.

The command shares our process group, so that job control and pipelines work as usual. A signal to the group
reaches it directly, and one to our process alone has to be forwarded. The kernel does not say which kind a
signal is, so a witness process in the same group is asked whether it has received the signal too.
"""

import os
import resource
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

_NOT_FORWARDED = {
    *(signal.SIGKILL, signal.SIGSTOP),  # cannot be caught
    *(signal.SIGTTIN, signal.SIGTTOU),  # stop the whole group, whichever process touches the terminal
    *(signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGPIPE, signal.SIGXFSZ),
}
AWAITED = signal.valid_signals() - _NOT_FORWARDED
_ANSWER_SECONDS = 2
_DRAIN_SECONDS = 0.1
# It waits briefly because systemd and pkill signal the processes one by one. Its input ends only if our
# process is killed outright, and then the command has to die too.
_WITNESS = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
for line in sys.stdin:
    received = signal.sigtimedwait([int(line)], 0.05)
    print(received.si_pid if received else -1, flush=True)
os.kill(int(sys.argv[1]), signal.SIGKILL)
"""


class _Witness:
    def __init__(self, pid: int, command: Sequence[str]) -> None:
        self._process = None
        with suppress(OSError):  # without it, every signal is forwarded
            self._process = subprocess.Popen(
                # With the command among its arguments, `pkill -f` matches both or neither.
                [os.path.realpath(sys.executable), "-I", "-S", "-c", _WITNESS, str(pid), *command],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )

    def has_received(self, received: signal.struct_siginfo) -> bool:
        """Return whether the same sender has sent it the same signal."""
        if not (self._process and self._process.stdin and self._process.stdout):
            return False
        with suppress(OSError, ValueError):
            self._process.stdin.write(b"%d\n" % received.si_signo)
            if select.select([self._process.stdout], [], [], _ANSWER_SECONDS)[0]:
                return int(self._process.stdout.readline()) == received.si_pid
        return False

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()


def wait_and_forward(
    process: "subprocess.Popen[bytes]", command: Sequence[str], on_resize: Callable[[], None]
) -> None:
    """Wait for the command to exit. The caller must have blocked the AWAITED signals."""
    is_suspending = False
    with closing(_Witness(process.pid, command)) as witness:
        while process.poll() is None:
            received = signal.sigwaitinfo(AWAITED)
            number = received.si_signo
            with suppress(OSError):  # it has just exited, or belongs to another user by now
                if number == signal.SIGWINCH:
                    on_resize()
                    os.kill(process.pid, number)  # the terminal's own signal came before the new size
                elif number != signal.SIGCHLD:
                    _deliver(received, process.pid, witness)
                is_suspending = number == signal.SIGTSTP or (is_suspending and number != signal.SIGCONT)
                if is_suspending and os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG):
                    is_suspending = False
                    _suspend()
    while signal.sigtimedwait(AWAITED, 0):  # those were meant for the command
        pass


def _deliver(received: signal.struct_siginfo, pid: int, witness: _Witness) -> None:
    if witness.has_received(received) and os.getpgid(pid) == os.getpgrp():
        signal.sigtimedwait([received.si_signo], 0)  # `timeout` signals its child, and then the group
    else:
        os.kill(pid, received.si_signo)


def _suspend() -> None:
    """Stop this process, once a pager or an editor has had the time to restore the screen."""
    time.sleep(_DRAIN_SECONDS)
    signal.raise_signal(signal.SIGTSTP)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])


def end_like(status: int) -> int:
    """Return a command's exit status. If a signal has ended it, end this process in the same way."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
    return status if status >= 0 else 128 - status
