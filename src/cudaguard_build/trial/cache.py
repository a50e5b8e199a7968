"""Caches the results of trials that found nothing, for as long as the files that they used are unchanged."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any
from zlib import crc32

from ..local_files import read_bytes
from ..simulate.trial_result import Trial

_FORMAT = 1
_MAX_ENTRIES = 3  # a build has predicted and exact commands


class TrialCache:
    """One entry of a file in the build directory. Flags may be secret, so it has only a digest of `key`."""

    def __init__(self, path: str, build_directory: str, key: object) -> None:
        self._build = f"{build_directory}/"
        self._path = path
        self._key = hashlib.sha256(ascii((_FORMAT, key)).encode()).hexdigest()

    def load(self) -> Trial | None:
        with suppress(KeyError, TypeError, ValueError):
            entry = self._entries()[self._key]
            if self._state(entry["files"]) == entry["state"]:
                return Trial(**entry["trial"])
        return None

    def store(self, trial: Trial, files: Iterable[str]) -> None:
        paths = sorted(set(files))
        others = [pair for pair in self._entries().items() if pair[0] != self._key]
        entries = dict(others[1 - _MAX_ENTRIES :])
        entries[self._key] = {"files": paths, "state": self._state(paths), "trial": asdict(trial)}
        with suppress(OSError), open(self._path, "w") as file:  # without it, the trial runs again
            json.dump(entries, file)

    def _entries(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(entries := json.loads(read_bytes(self._path)), dict):
                return entries
        return {}

    def _state(self, paths: Iterable[str]) -> str:
        def stamp(path: str) -> object:
            if path.startswith(self._build):  # which a configure may write again, unchanged
                return crc32(read_bytes(path))
            with suppress(OSError):
                status = os.stat(path)
                return status.st_size, status.st_mtime_ns, status.st_mode
            return None

        return hashlib.sha256(repr(list(map(stamp, paths))).encode()).hexdigest()
