"""Reads pyproject.toml."""

import ast
import re
import sys
from typing import Any

from .errors import InputError
from .local_files import read_bytes

_OUR_TABLE = re.compile(r"(?ms)^[ \t]*\[tool\.cudaguard\][^\n]*$(.*?)(?=^[ \t]*\[|\Z)")
_OUR_KEY = re.compile(r"""(?m)^[^#\n]*tool["']?\s*\.\s*["']?cudaguard\b|\bcudaguard["']?\s*[.=][^=]""")


def parse_toml(data: bytes, path: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(data.decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError) as error:  # nesting or a number past Python's own limits, too
        raise InputError(f"{path} is not valid TOML: {error}") from None


def read_pyproject(directory: str) -> dict[str, Any]:
    """Return the whole file, which is empty if it does not exist."""
    return parse_toml(read_bytes(path := f"{directory}/pyproject.toml"), path)


def read_our_table(directory: str) -> object:
    """Return the value of `tool.cudaguard`.

    A vendored copy may run on a Python 3.10 without tomli, as on Ubuntu 22.04. It still reads a plain table,
    and raises ModuleNotFoundError for any other form.
    """
    text = read_bytes(f"{directory}/pyproject.toml").decode("utf-8-sig", "surrogateescape")
    if "cudaguard" not in text:
        return {}
    try:
        tools = read_pyproject(directory).get("tool", {})
    except ModuleNotFoundError:
        if (table := _plain_table(text)) is None:
            raise
        return table
    return tools.get("cudaguard", {}) if isinstance(tools, dict) else {}


def _plain_table(text: str) -> dict[str, object] | None:
    """Return a table of strings, numbers, booleans and arrays, whose values are also valid Python."""
    table = _OUR_TABLE.search(text)
    if _OUR_KEY.search(_OUR_TABLE.sub("", text, count=1)):
        return None
    before, *pairs = re.split(r"(?m)^[ \t]*([\w-]+)[ \t]*=", table[1] if table else "")
    if re.sub("#.*", "", before).strip():
        return None
    # Every setting that takes a boolean also takes its name as a string.
    values = (re.sub(r"^(true|false)\b", r'"\1"', each.strip()) for each in pairs[1::2])
    try:
        return dict(zip(pairs[::2], map(ast.literal_eval, values), strict=True))
    except (SyntaxError, ValueError, TypeError):
        return None
