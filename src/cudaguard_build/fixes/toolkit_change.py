"""Predicts a build with another toolkit's headers and libraries, for when a rehearsal cannot show it."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from ..inputs.model import CheckInput, Sources, Target
from ..machine.toolkit import Toolkit
from ..machine.versions import headers_version


def input_with_toolkit(check_input: CheckInput, toolkit: Toolkit, moved: Mapping[str, str]) -> CheckInput:
    """Return the build as it would be with another toolkit's headers and libraries.

    `moved` gives the new path of each library that FindCUDAToolkit had found elsewhere.
    """
    directories = {os.path.dirname(old): os.path.dirname(new) for old, new in moved.items()}

    def sources_after(sources: Sources) -> Sources:
        # CMake passes the toolkit's headers with -isystem.
        kept = (x for x in sources.system_includes if not headers_version(check_input.machine, x))
        return replace(sources, system_includes=(*toolkit.include_dirs, *kept))

    def target_after(target: Target) -> Target:
        implicit = set(map(os.path.realpath, target.implicit_dirs))
        in_rpath = {old: "" if os.path.realpath(new) in implicit else new for old, new in directories.items()}

        def rewritten(text: str) -> str:
            return moved.get(text) or re.sub(r"[^,:]+", lambda part: in_rpath.get(part[0], part[0]), text)

        install = target.install and replace(target.install, old_rpath=rewritten(target.install.old_rpath))
        libraries = tuple(map(rewritten, target.libraries))
        sources = tuple(map(sources_after, target.sources))
        return replace(target, libraries=libraries, sources=sources, install=install, calls=None)

    return check_input.with_targets(map(target_after, check_input.build.targets))
