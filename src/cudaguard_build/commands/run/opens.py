"""Learns from inotify when chosen files are opened, which includes running and loading them."""

import os
import select
import struct
import time
from collections.abc import Iterable
from contextlib import suppress

from ...native import decode

_IN_OPEN = 0x20
_EVENT = struct.Struct("iIII")  # the watch, the mask, a cookie and the length of the name


class Opens:
    """Watches files, and the entries of directories. Where inotify is refused, it only waits."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.times: dict[str, float] = {}  # of each path's last opening, with the latest last
        self._paths: dict[int, str] = {}
        self._interruption, self._interrupt = os.pipe()
        self._poll = select.poll()
        self._poll.register(self._interruption, select.POLLIN)
        self._events = -1
        with suppress(ImportError, OSError, AttributeError):
            import ctypes  # which some builds of Python lack

            libc = ctypes.CDLL(None)
            self._events = libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
            for path in paths:
                self._paths.setdefault(
                    libc.inotify_add_watch(self._events, os.fsencode(path), _IN_OPEN), path
                )
        self._paths.pop(-1, None)
        if self._events >= 0:
            self._poll.register(self._events, select.POLLIN)

    def wait(self, seconds: float) -> list[str]:
        """Return the paths that were opened, as soon as there are any."""
        self._poll.poll(max(seconds, 0) * 1000)
        try:
            data, offset, opened = os.read(self._events, 1 << 20), 0, []
        except OSError:
            return []
        while offset < len(data):
            watch, _, _, length = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + length
            name = decode(data[offset - length : offset].rstrip(b"\0"))
            if path := self._paths.get(watch):
                opened.append(f"{path}/{name}" if name else path)
                self.times.pop(opened[-1], None)
                self.times[opened[-1]] = time.monotonic()
        return opened

    def interrupt(self) -> None:
        """End this wait and all later ones."""
        os.write(self._interrupt, b"\0")

    def close(self) -> None:
        for descriptor in self._events, self._interruption, self._interrupt:
            with suppress(OSError):
                os.close(descriptor)
