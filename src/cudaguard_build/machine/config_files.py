"""Reads other programs' configuration files, and tells an absent file from one that cannot be read.

An error never quotes a file, since it may hold credentials.
"""

import json
import os
from typing import Any

from ..errors import CannotCheck
from ..filesystem import FileSystem

_MAX_SIZE = 1 << 20


def is_absent(fs: FileSystem, path: str) -> bool:
    """Return whether a file is known not to exist, which it is not in a directory that is closed to us."""
    try:
        os.stat(fs.locate(path))
    except (OSError, ValueError) as error:
        return not isinstance(error, PermissionError)
    return False


def read_config(fs: FileSystem, path: str) -> str:
    """Return a file's text, which is empty if the file does not exist. Raises CannotCheck."""
    if is_absent(fs, path):
        return ""
    if not fs.allows(path, os.R_OK):
        raise CannotCheck(f"{path} cannot be read by this user")
    if not fs.is_file(path) or (fs.size(path) or 0) > _MAX_SIZE:
        raise CannotCheck(f"{path} is not a regular file of at most {_MAX_SIZE >> 20} MiB")
    return fs.read_text(path).lstrip("\ufeff")


def parse_json(text: str, path: str) -> Any:
    """Return the object in a file's text. An empty file is an empty object. Raises CannotCheck."""
    try:
        if isinstance(data := json.loads(text if text.strip() else "{}"), dict):
            return data
    except json.JSONDecodeError as error:
        raise CannotCheck(f"{path} is not valid JSON (line {error.lineno})") from None
    except (ValueError, RecursionError):  # a number or nesting past Python's own limits
        pass
    raise CannotCheck(f"{path} is not a valid JSON object")


class JsonFile:
    """A JSON file whose values are checked for their type. Raises CannotCheck."""

    def __init__(self, fs: FileSystem, path: str) -> None:
        self.path, self._data = path, parse_json(read_config(fs, path), path)

    def get(self, kind: type, *keys: str) -> Any:
        """Return the value below nested keys, or None if there is none."""
        value = self._data
        for depth, key in enumerate(keys, 1):
            if (value := value.get(key)) is None:
                return None
            if not isinstance(value, kind if depth == len(keys) else dict):
                raise CannotCheck(f"{self.path} has an invalid value for {'.'.join(keys[:depth])}")
        return value
