"""The variables and the build lines of a Ninja file."""

import re
from collections.abc import Mapping

REFERENCE = re.compile(r"\$(?:([ :$])|\{([\w.-]+)\}|([\w-]+))")  # an escaped character, or a variable
WORD = re.compile(r"(?:\$.|[^ :$|])+|:|\|[|@]?")  # of a build line: a path, or a separator


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Return the text with its escapes and variables replaced."""
    if "$" not in text:
        return text
    return REFERENCE.sub(lambda match: match[1] or variables.get(match[2] or match[3], ""), text)
