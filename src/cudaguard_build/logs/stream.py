"""Normalizes a log of any size, and splits it into overlapping single-line windows."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

import webencodings

from ..errors import InputError
from ..own_command import with_own_command
from .cut_lines import rejoined

_CHUNK = 1 << 20
REACH = 1024  # how far a clue may extend from where it starts, either way
_LONGEST_HELD = 4096
_UNPACKED_BY = {
    b"\x1f\x8b": "zcat",
    b"BZh": "bzcat",
    b"\xfd7zXZ": "xzcat",
    b"\x28\xb5\x2f\xfd": "zstdcat",
    b"PK\x03\x04": "unzip -p",
}
_COLOUR = re.compile(r"(?:\x1b|\^\[|\ufffd|\\x1b|\\033|\\e)\[[0-9;?]{0,32}[A-Za-z]")
# The escapes of JSON, notebooks and Markdown. \nvcc and \nvidia are more likely parts of a Windows path.
_ESCAPE = re.compile(
    r"""\\(?:u[0-9a-fA-F]{4}|[\\"'/_]"""
    r"""|(?:r\\)?n(?!v(?:cc|cu|idia|infer|[jJ]it|link|ml|rtc|vm))(?:",\s{1,12}"|\\t)?)"""
)
_AUTOLINK = re.compile(r"\[([\w.-]{1,80})]\(https?://\1/?\)")  # an editor takes libcudart.so for a host name
_ESCAPED_TWICE = r"\\\""
_NEXT_STRING = re.compile(r'",\r?\n {1,12}"')  # of a notebook's traceback
_ENTITY = re.compile(r"&#?\w{1,8};")  # html.unescape alone raises on a very long number
# İ is the one letter that grows in lower case.
_PLAIN = (
    {"İ": "I"}
    | dict.fromkeys(("\r", "<br>", "<br/>", "<br />", " |\n"), "\n")
    | dict.fromkeys("`\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
)
_BOX = re.compile("[\u2500-\u257f]+")
_PREFIXES = (
    r"(?:#\d{1,4} \d{1,6}\.\d{1,3}|\d\.\d{3}|\d\d\.\d\d|\d{3,5}\.\d) ",  # Docker's builder, and its summary
    r"\[?\d{4}-\d\d-\d\d[T ][\d:.,]{8,18}Z?]? ",
    r"[A-Z][a-z]{2} [ \d]\d [\d:]{8} \S{1,64} \S{1,64}\]: ",  # the journal
    r"\([\w :-]{1,60} pid=[^)\n]{1,40}\) ",  # Ray and vLLM
    r"(?:ERROR|WARNING|INFO) \d\d-\d\d [\d:]{8} \S{1,60}\] ",
    r"\[rank\d{1,5}\]: ?",
    r"[\w.-]{1,60} {1,20}\| ",  # Docker Compose
    r"\d{0,3}>|\| |E {3}|npm (?:ERR!|error) ",
    r"""\d{1,5} {4,80}(?:raise |# |f?")[^\n]{0,300}""",  # source that IPython or rich shows, and did not run
)
_STARTS_A_LINE = re.compile("|".join(_PREFIXES[:2]))
_PREFIX = re.compile(rf"\n(?: {{0,12}}(?:{'|'.join(_PREFIXES)})){{1,4}}")
# Git and CI systems repeat what a person wrote about an error.
_COMMIT_MESSAGE = re.compile(
    r"\n(?:HEAD is now at |Previous HEAD position was |Commit message: |Subject: \[PATCH"
    r"|\[[\w./-]{1,80} [0-9a-f]{7,12}] "
    r"|(?:\* )?(?=\d{0,6}[a-f])[0-9a-f]{7,10} (?=[\w(\[]))[^\n]{0,240}(?=\n|$)"
    r"|\nAuthor: [^\n]{1,200}\n+Date: [^\n]{1,80}(?:\n+ {4}[^\n]{0,240}){1,200}"
)


class Window(NamedTuple):
    text: str  # on one line, with single spaces
    start: int  # its own clues begin in this span; the spans cover the log once
    end: int
    lines: str  # its new part, as lines


def windows(source: BinaryIO) -> Iterator[Window]:
    """Normalize a log and yield overlapping chunks. Raises InputError if it is compressed."""
    kept, start, lines = "", 0, ""
    for piece in map(_clean, _whole_lines(_text(source))):
        text, lines = f"{kept} {' '.join(piece.split())}".rstrip(), lines + piece
        if len(text) - start > 2 * REACH:
            yield Window(text, start, len(text) - REACH, lines)
            kept, start, lines = text[-2 * REACH :], REACH, ""
        else:
            kept, lines = text, lines[-_CHUNK:]
    yield Window(kept, start, len(kept), lines)


def _text(source: BinaryIO) -> Iterable[str]:
    first = source.read(_CHUNK)
    if tool := next((tool for magic, tool in _UNPACKED_BY.items() if first.startswith(magic)), None):
        raise InputError(
            with_own_command(f"the log is compressed; pipe the output of {tool} to: cudaguard diagnose -")
        )
    pieces: Iterable[str] = webencodings.iter_decode(
        chain([first], iter(lambda: source.read(_CHUNK), b"")), "utf-8"
    )[0]
    return pieces


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    """Yield the text cut before a line's end, or in a long line at a space, so that no escape is cut."""
    held = "\n"
    for piece in pieces:
        if len(text := held + piece) < _CHUNK // 4:  # a short log is one piece
            held = text
            continue
        near_the_end = max(len(text) - _LONGEST_HELD, 0)
        cuts = (text.rfind(separator, near_the_end) for separator in "\n ")
        cut = next((each for each in cuts if each >= 0), len(text))
        yield text[:cut]
        held = text[cut:]
    yield held


def _clean(text: str) -> str:
    text = text.replace("\0", "")  # they come with UTF-16 that has lost its byte order mark, or was appended
    text = rejoined(text, _STARTS_A_LINE.match)
    if "\\" in text:
        text = _NEXT_STRING.sub("\n", text)
        for _ in range(2 if _ESCAPED_TWICE in text else 1):
            text = _ESCAPE.sub(_unescaped, text)
    if "[" in text:
        text = _AUTOLINK.sub(r"\1", _COLOUR.sub("", text))
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    for typeset, plain in _PLAIN.items():
        text = text.replace(typeset, plain)
    return _COMMIT_MESSAGE.sub("\n", _PREFIX.sub("\n", text if text.isascii() else _BOX.sub(" ", text)))


def _unescaped(match: re.Match[str]) -> str:
    escape = match[0][1:]
    if escape[0] == "u":
        character = chr(int(escape[1:], 16))
        return "\ufffd" if "\ud800" <= character <= "\udfff" else character
    return "\n" if escape[0] in "rn" else escape
