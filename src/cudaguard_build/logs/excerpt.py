"""The parts of a running command's output that are worth reading afterwards, in bounded memory."""

_HEAD = 1 << 18  # a program reports at startup whether it has a GPU
_TAIL = 1 << 20
# In between, only the text around these is kept. Each is one more pass over all that a build prints.
_MARKS = (b"rror:", b"undefined ", b"fatal", b"GPU", b"rror[", b"arning[")
_AROUND = 1024
_MAX_FOR_A_MARK = 1 << 18


class Excerpt:
    def __init__(self) -> None:
        self.size = 0  # of all that was added
        self._head = bytearray()
        self._marked = {mark: bytearray() for mark in _MARKS}
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._tail += data
        if len(self._tail) > 2 * _TAIL:
            end = len(self._tail) - _TAIL
            self._head = self._head or self._tail[:_HEAD]
            self._keep_marked(end)
            del self._tail[: end - _AROUND]

    def text(self) -> bytes:
        return b"\n".join([self._head, *self._marked.values(), self._tail])

    def _keep_marked(self, end: int) -> None:
        for mark, kept in self._marked.items():
            place, limit = 0, end + len(mark)
            while len(kept) < _MAX_FOR_A_MARK and (place := self._tail.find(mark, place, limit)) >= 0:
                kept += self._tail[max(place - _AROUND, 0) : place + _AROUND] + b"\n"
                place += _AROUND // 2
