"""Colors a rendered message for a terminal."""

import os
import re
from typing import TextIO

_RED, _YELLOW, _GREEN, _CYAN, _BOLD = "1;31", "1;33", "1;32", "1;36", "1"
# The start of a line, and its style. The renderer has escaped any control code in the user's text.
_STYLES = {
    r"error\[[a-z-]+\]": _RED,
    r"warning\[[a-z-]+\]": _YELLOW,
    r"note(\[[a-z-]+\])?(?=:)": _CYAN,
    r"fix \([^)\n]*\)|no problems found": _GREEN,
    r"  (hint|alternative|you would see|more info)(?=:)|cudaguard(?=:)": _BOLD,
}


def colored(text: str, stream: TextIO | None) -> str:
    """Return the text, with ANSI colors if the stream is a terminal that wants them."""
    if not _wants_color(stream):
        return text
    for start, style in _STYLES.items():
        text = re.sub(rf"(?m)^(?:{start})", f"\x1b[{style}m\\g<0>\x1b[0m", text)
    return text


def _wants_color(stream: TextIO | None) -> bool:
    if not (stream and stream.isatty()) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # The old Windows console prints escape codes as text. Its successors set one of these variables.
    return os.name != "nt" or any(name in os.environ for name in ("WT_SESSION", "TERM_PROGRAM", "TERM"))
