"""One piece of information from a log."""

from typing import NamedTuple


class Clue(NamedTuple):
    kind: str  # the name of a signature or a fact
    library: str = ""  # a SONAME where the log gives one
    path: str = ""  # the file that needs the library or symbol
    detail: str = ""
    fields: tuple[tuple[str, str], ...] = ()  # for the signature's sentences
