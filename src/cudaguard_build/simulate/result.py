"""What the models make of a scene. The checks read this."""

from collections.abc import Mapping
from dataclasses import field

from ..elf.binary import Binary
from ..elf.cuda import involves_cuda
from ..inputs.model import CheckInput, Target
from ..records import record
from ..report import Skipped, Stage
from ..resolve.files import Disk
from ..settings import Settings
from ..system.driver import Driver
from ..system.nvcc_config import NvccProbe
from .hooks.triton import Triton
from .imports import Imports
from .link_plan import PlannedTarget
from .outcome import Outcome


@record()
class Simulation:
    input: CheckInput
    disk: Disk
    settings: Settings
    nvcc_probe: NvccProbe | None = None
    planned: Mapping[str, PlannedTarget] = field(default_factory=dict)  # by target name
    outcomes: list[Outcome] = field(default_factory=list)
    in_new_shell: list[Outcome] = field(default_factory=list)  # the loads without LD_LIBRARY_PATH
    checked: set[Stage] = field(default_factory=set)
    skipped: list[Skipped] = field(default_factory=list)
    gaps: list[Skipped] = field(default_factory=list)  # whole parts that could not be judged
    driver: Driver | None = None  # None where this machine's is not the one to judge
    imports: Imports | None = None
    triton: Triton | None = None

    def target_of(self, binary: Binary) -> Target | None:
        planned = self.planned.get(binary.target or "")
        return planned.target if planned else None

    def uses_cuda(self) -> bool:
        binaries = (binary for each in self.outcomes for binary in each.resolution.binaries())
        return any(each.has_cuda for each in self.planned.values()) or any(map(involves_cuda, binaries))

    def gpus(self) -> tuple[int, ...] | None:
        """The architectures that the result has to run on, where any are known."""
        if self.settings.target_arch or self.settings.runtime == "elsewhere":
            return self.settings.target_arch
        return self.nvcc_probe.gpus if self.nvcc_probe else None
