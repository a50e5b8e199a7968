"""Takes an excerpt of what the command writes to one of our descriptors, without changing where it goes."""

import errno
import os
import select
import stat
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from fcntl import F_GETFL, fcntl

from ...logs.excerpt import Excerpt
from .terminal import Terminal

_CHUNK = 1 << 16
_FEW_BYTES, _PAUSE = 1024, 0.002  # waking for each line would cost a verbose build more than the copying
_MAX_AFTER_EXIT = 1 << 21  # more than a pipe holds; the rest is from a process that lives on
_KEY_MILLISECONDS = 20
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "fish")


class Stream:
    """A descriptor that the command inherits as it is, and of which nothing is read: a device, or none."""

    inlet: int | None = None  # what the command gets in place of our descriptor
    error: OSError | None = None  # why some of the output was lost

    def __init__(self) -> None:
        self.excerpt = Excerpt()

    def start(self) -> None:
        """Begin to read, now that the command is running."""

    def resize(self) -> None:
        """Follow a change in the size of the terminal."""

    def finish(self) -> None:
        """Complete the excerpt, now that the command has exited."""


class _File(Stream):
    """A regular file. The command writes to it directly, and so sees a full disk itself."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        appends = fcntl(descriptor, F_GETFL) & os.O_APPEND
        self._start = os.fstat(descriptor).st_size if appends else os.lseek(descriptor, 0, os.SEEK_CUR)

    def finish(self) -> None:
        with suppress(OSError), open(f"/proc/self/fd/{self._descriptor}", "rb") as file:
            file.seek(self._start)
            for _ in range(self._start, os.fstat(self._descriptor).st_size, _CHUNK):
                self.excerpt.add(file.read(_CHUNK))


class _Relayed(Stream):
    """A pipe, a socket or a terminal. The command writes to one of ours, which a thread copies."""

    inlet: int

    def __init__(self, destination: int) -> None:
        super().__init__()
        self._destination = destination
        self._terminal = terminal = Terminal(destination) if os.isatty(destination) else None
        self._source, self.inlet = (terminal.source, terminal.inlet) if terminal else os.pipe()
        self._ended, self._tell_ended = os.pipe()
        self._thread = threading.Thread(target=self._copy, daemon=True)

    def start(self) -> None:
        os.close(self.inlet)
        self._thread.start()

    def resize(self) -> None:
        if self._terminal:
            self._terminal.resize()

    def finish(self) -> None:
        os.close(self._tell_ended)
        self._thread.join()

    def _copy(self) -> None:
        """Copy until the reader or the last writer is gone, or until all is read after the command's exit."""
        poller, late = select.poll(), 0
        poller.register(self._source, select.POLLIN)
        poller.register(self._ended, select.POLLIN)
        poller.register(self._destination, 0)  # for errors only
        with suppress(OSError):  # a pseudo-terminal ends with EIO
            while True:
                ready = dict(poller.poll(_KEY_MILLISECONDS if self._terminal else None))
                if self._terminal:
                    self._terminal.synchronize()
                if self._destination in ready:
                    break
                if self._ended in ready and (self._source not in ready or late > _MAX_AFTER_EXIT):
                    self._hand_over()
                    break
                if self._source not in ready:
                    continue
                if not (data := os.read(self._source, _CHUNK)):
                    break
                self.excerpt.add(data)
                self._write(data)
                if self._ended in ready:
                    late += len(data)
                elif len(data) < _FEW_BYTES:
                    time.sleep(_PAUSE)
        os.close(self._source)  # which tells the command if the reader is gone
        if self._destination == 1:  # and this tells the reader if the command has closed its output
            with open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), 1)

    def _hand_over(self) -> None:
        """Leave a process behind to copy the output of those that outlive the command."""
        subprocess.Popen(
            ["cat"],
            stdin=self._source,
            stdout=self._destination,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.pathsep.join([os.defpath, *filter(os.path.isabs, os.get_exec_path())])},
        )

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._destination, rest) :]
            except BlockingIOError:
                select.select([], [self._destination], [])
            except OSError as error:
                # What a reader leaves unread in a pipe is lost without us too.
                self.error = None if error.errno == errno.EPIPE else error
                raise


def open_streams(command: Sequence[str]) -> tuple[Stream, Stream]:
    """Return the streams for standard output and error: one for both, where they go to the same place."""
    if os.isatty(2) and _ends_in_a_shell(command):  # whose job control needs the controlling terminal there
        return Stream(), Stream()
    output = _open_stream(1)
    return output, output if os.path.sameopenfile(1, 2) else _open_stream(2)


def _ends_in_a_shell(command: Sequence[str]) -> bool:
    """Return whether a command starts an interactive shell, as `env A=1 bash --norc` does."""
    last = next((word for word in reversed(command) if not word.startswith("-")), "")
    return os.path.basename(last) in _SHELLS


def _open_stream(descriptor: int) -> Stream:
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        return _File(descriptor)
    can_be_relayed = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
    if can_be_relayed and not _refuses_writes(descriptor):
        with suppress(OSError):  # the system may have no free pseudo-terminal
            return _Relayed(descriptor)
    return Stream()


def _refuses_writes(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, 0)
    return fcntl(descriptor, F_GETFL) & os.O_ACCMODE == os.O_RDONLY or bool(poller.poll(0))
