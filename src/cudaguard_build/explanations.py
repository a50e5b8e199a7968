"""The text of `cudaguard explain CODE`, which is also that code's section of the manual."""

import os
import textwrap

from .checks import CHECKS
from .local_files import read_text

# One file for each code: a sentence that describes a situation, an empty line, and the real message for it.
_EXAMPLES = os.path.join(os.path.dirname(__file__), "examples")


def explanation(code: str) -> str:
    """Return a check's explanation and its example, as Markdown that also reads well as plain text."""
    situation, _, message = read_text(os.path.join(_EXAMPLES, f"{code}.txt")).partition("\n\n")
    example = f"\nExample: {situation}\n\n{textwrap.indent(message, '    ')}" if message else ""
    return CHECKS[code].EXPLANATION + example
