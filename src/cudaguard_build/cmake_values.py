"""Booleans and lists, as CMake reads them."""

import re

_ON = ("1", "ON", "YES", "TRUE", "Y")
_OFF = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND")


def is_on(value: str) -> bool:
    """Return the value of a boolean property, such as SKIP_BUILD_RPATH."""
    return value.upper() in _ON


def is_off(value: str) -> bool:
    """Return whether `if(variable)` and `$<BOOL:...>` treat the value as false."""
    return value.upper() in _OFF or value.endswith("-NOTFOUND")


def constant(value: str) -> bool | None:
    """Return how `if(value)` evaluates a constant, or None if the value is not a constant."""
    if is_on(value) or is_off(value):
        return is_on(value)
    return float(value) != 0 if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", value) else None


def list_items(value: str) -> list[str]:
    """Return the items of a list, without the empty ones."""
    return [item for item in value.split(";") if item]
