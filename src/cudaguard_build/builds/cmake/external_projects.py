"""The ExternalProjects of a superbuild. Each is configured later, by the build."""

import re
from collections.abc import Iterator, Sequence

from ...cmake_files.module_dump import ModuleDump
from ...coverage import Item, Weight
from ...own_command import with_own_command
from .commands import CustomCommand

_CONFIGURE_STEP = re.compile(r"-stamp/(?:\w+/)?([^/]+)-configure$")
_CUDA_IS_ON = re.compile(
    r"-D(?!CUDAGUARD)\w*CUDA\w*(:\w+)?=(?!(?i:0|off|false|no)?(\s|$))|--preset.\S*(?i:cuda)"
)


def configure_step(custom: CustomCommand) -> str | None:
    """Return the name of the ExternalProject that a command configures, if it does."""
    step = _CONFIGURE_STEP.search(custom.outputs[0])
    return step[1] if step else None


def unchecked_projects(declared: ModuleDump, custom: Sequence[CustomCommand]) -> Iterator[Item]:
    """Yield a skipped item for each stage of each ExternalProject that is given a CUDA option."""
    named = (configure_step(each) for each in custom if _CUDA_IS_ON.search(each.command))
    for name in dict.fromkeys([*declared.external, *filter(None, named)]):
        reason, weight = "it is an ExternalProject, which only `cudaguard run` checks", Weight.ESSENTIAL
        if name in declared.armed_projects:
            reason, weight = "it is checked when `cudaguard run` builds it", Weight.MINOR
        for stage in "compile", "link", "load":
            yield Item(stage, "build", name, with_own_command(reason), weight)
