"""One link or one load, with how much its failure would mean."""

from .. import catalog
from ..records import record
from ..report import Stage
from ..resolve.linker import Linker
from ..resolve.trace import Resolution


@record(frozen=True)
class Outcome:
    stage: Stage
    resolution: Resolution
    linker: Linker | None = None  # the one that links, or linked, the root
    doubt: str | None = None  # why a failure here is only likely
    optional: bool = False  # a failure here is only worth a note
    action: str | None = None  # what a Python user does to get here, such as `import torch`
    package: str | None = None  # the distribution that the action belongs to
    after_torch: bool = False
    first_use: bool = False

    @property
    def is_acceptable(self) -> bool:
        """Whether it works, but for a driver that is missing at load: builders often have none."""
        failed = self.resolution.failed
        if self.stage != "link":
            failed = [search for search in failed if not catalog.is_driver_library(search.name)]
        return not failed and not self.resolution.unbound
