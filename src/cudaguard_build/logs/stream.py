"""A log of any size and encoding as clean text, in windows that overlap."""

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO

_CHUNK = 1 << 20
REACH = 1024  # how far a clue may extend from where it starts, either way
_COLOUR = re.compile(r"(?:\x1b|\^\[|\ufffd|\\x1b|\\033|\\u001b)\[[0-9;?]{0,32}[A-Za-z]")
_UNFINISHED_COLOUR = 48
_PLAIN = {
    "\u2018": "'",
    "\u2019": "'",
    "\u201c": '"',
    "\u201d": '"',
    "\u00a0": " ",
    "\r": "\n",
    "\\_": "_",
    "&gt;": ">",
}


def windows(source: BinaryIO) -> Iterator[tuple[str, int, int]]:
    """Yield each piece of text with the span in which its clues start. The spans cover the log once."""
    kept, start = "", 0
    for piece in _clean(source):
        text = kept + piece
        if len(text) - start > 2 * REACH:
            yield text, start, len(text) - REACH
            kept, start = text[-2 * REACH :], REACH
        else:
            kept = text
    yield kept, start, len(kept)


def _clean(source: BinaryIO) -> Iterator[str]:
    data = source.read(_CHUNK)
    decoder = codecs.getincrementaldecoder(_encoding(data))(errors="replace")
    held = ""
    while True:
        text = held + decoder.decode(data, final=not data)
        if "[" in text:
            text = _COLOUR.sub("", text)
        for typeset, plain in _PLAIN.items():
            text = text.replace(typeset, plain)
        cut = max(len(text) - _UNFINISHED_COLOUR, 0) if data else len(text)
        yield text[:cut]
        if not data:
            return
        held, data = text[cut:], source.read(_CHUNK)


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    sample = start[:4096]
    for name, high_bytes in ("utf-16-le", sample[1::2]), ("utf-16-be", sample[::2]):
        if high_bytes.count(0) > len(sample) / 3 and sample.count(0) < len(sample) * 0.6:
            return name
    return "utf-8-sig"
