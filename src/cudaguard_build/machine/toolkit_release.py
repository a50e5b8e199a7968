"""Chooses the CUDA release to install."""

from collections.abc import Collection
from typing import NamedTuple

from .. import catalog
from ..architectures import GpuArch
from ..errors import CannotCheck
from .versions import Version, dotted, numbers

OLDEST = (12, 0)  # neither PyPI nor conda-forge has the nvcc of an earlier release


class Needs(NamedTuple):
    """What a toolkit has to fit. An empty field is not known."""

    torch: Version = ()  # the CUDA release that torch was built for
    driver: Version = ()
    architectures: Collection[GpuArch] = ()

    def conflicts(self, release: Version) -> list[str]:
        """Return the reasons why a release will not do."""
        found = []
        if self.torch and self.torch[0] != release[0]:
            found.append(f"torch was built for CUDA {dotted(self.torch)}")
        lowest = numbers(catalog.LOWEST_DRIVER.get(release[0], ""))[:1]
        if self.driver and self.driver < lowest:
            found.append(f"CUDA {release[0]} needs driver {lowest[0]}, but the driver is {self.driver[0]}")
        for arch in self.architectures:
            added = numbers(catalog.added_in(arch.number, arch.suffix) or "")
            if release < added or not catalog.supports(release[0], arch.number):
                found.append(f"CUDA {dotted(release)} does not support GPU architecture {arch.name}")
        return list(dict.fromkeys(found))

    def reasons(self, release: Version) -> list[str]:
        """Return the reasons why a release was chosen."""
        found = [f"torch was built for CUDA {dotted(self.torch)}"] if self.torch else []
        if names := sorted({each.name for each in self.architectures}):
            found.append(f"it supports GPU architecture {', '.join(names)}")
        if self.driver and not self.conflicts(release):
            found.append(f"driver {self.driver[0]} runs it")
        return found or [f"it runs on every CUDA {release[0]} driver, and no torch, driver or GPU was found"]


def choose_release(needs: Needs, preferred: Version | None = None) -> Version:
    """Return the release that fits best, which is torch's or else the `preferred` one. Raises CannotCheck."""
    if needs.torch:
        needs = needs._replace(driver=())  # only another torch can suit an older driver
        if needs.torch < OLDEST:
            raise CannotCheck(
                f"torch was built for CUDA {dotted(needs.torch)}, whose nvcc needs NVIDIA's installer;"
                f" install a torch for CUDA {OLDEST[0]} or later first"
            )
    known = sorted(each for each in catalog.DRIVER_BRANCH if each >= OLDEST)
    newest = [each for each in known if each[0] == known[-1][0]]
    # The first release of the newest major runs on the most drivers, and the last of an older one on the
    # most systems. A driver that is older than the toolkit cannot compile its PTX.
    usual = [*newest, *reversed(known[: -len(newest)])]
    usual.sort(key=lambda each: bool(needs.driver) and needs.driver < (catalog.driver_for_ptx(each),))
    if needs.torch:
        usual = [needs.torch[:2], *(each for each in known if each > needs.torch)]
    elif preferred and preferred >= OLDEST:
        usual.insert(0, preferred)
    if release := next((each for each in usual if not needs.conflicts(each)), None):
        return release
    raise CannotCheck(f"no CUDA release fits: {'; '.join(needs.conflicts(usual[0]))}")
