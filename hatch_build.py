"""Chooses how scikit-build-core finds the guard.

Under Python 3.10, pip refuses to install any package with a hyphen in an entry-point group, and the group of
scikit-build-core's settings hook has two. There the guard gets in through the module path instead.
"""

import sys
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class EntryPoints(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        groups = {"cmake.module": {"cudaguard": "cudaguard_build.cmake"}}
        if sys.version_info >= (3, 11):
            groups["scikit-build-core.config.default"] = {"cudaguard": "cudaguard_build.skbuild:defaults"}
        else:
            groups["cmake.module"]["cudaguard-autoload"] = "cudaguard_build.cmake.autoload"
        metadata["entry-points"] = groups
