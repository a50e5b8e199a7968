"""What the checks of Visual Studio's CUDA toolset share."""

import os
from collections.abc import Iterator

from ....edits import Remedy, UseCudaToolset
from ....machine.nvcc_config import VisualStudioBuild
from ....platforms.windows.files import path_key
from ....platforms.windows.visual_studio import has_integration
from ....report import Severity
from ....simulate.result import Simulation


def ways_to_a_toolset(simulation: Simulation, build: VisualStudioBuild) -> Iterator[Remedy]:
    """Yield `-T cuda=` for each toolkit that brings a toolset, first the one whose nvcc is in use."""
    in_use = path_key(build.nvcc_in_use or "")
    toolkits = sorted(
        simulation.input.toolkits, key=lambda x: (path_key(x.nvcc) != in_use, not os.path.exists(x.nvcc))
    )
    return (
        (UseCudaToolset(root),) for root in dict.fromkeys(x.root for x in toolkits) if has_integration(root)
    )


def at_most(simulation: Simulation, severity: Severity) -> Severity:
    """Return a note where no build has been asked for: many people only run what others have built."""
    return "note" if simulation.input.is_whole_machine else severity
