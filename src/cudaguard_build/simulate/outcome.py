"""One link or one load, with how much its failure would mean."""

from dataclasses import dataclass
from enum import Enum

from .. import catalog
from ..machine.trace import Resolution
from ..platforms.linux.linker import Linker
from ..report import Stage


class Effect(Enum):
    """What a package does when a step on its way to CUDA fails. The value is how a report says so."""

    FAILS = "will fail"
    FALLS_BACK = "will fall back to the CPU"
    NO_GPU = "will fail when it first uses the GPU"
    PARTLY = "may fail"  # only some of what it offers takes that step

    def is_error(self, expect_cuda: bool) -> bool:
        return self is Effect.FAILS or (expect_cuda and self is not Effect.PARTLY)


@dataclass(frozen=True)
class Outcome:
    stage: Stage
    resolution: Resolution
    linker: Linker | None = None  # the one that links, or linked, the root
    doubt: str | None = None  # why a failure here is only likely
    optional: bool = False  # a failure here is only worth a note
    action: str | None = None  # what a Python user does to get here, such as `import torch`
    package: str | None = None  # the distribution that the action belongs to
    effect: Effect = Effect.FAILS
    advice: str | None = None  # a workaround that only the user's program can apply
    is_for_another_torch: bool = False  # which then explains all of its failures

    @property
    def is_acceptable(self) -> bool:
        """Whether it works, apart from a driver that is missing at load: build machines often have none."""
        failed = self.resolution.failed
        if self.stage != "link":
            failed = [search for search in failed if not catalog.is_driver_library(search.name)]
        return not failed and not self.resolution.unbound
