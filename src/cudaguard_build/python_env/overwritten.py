"""Distributions whose files another has overwritten or deleted, according to their RECORD files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .distributions import Package

_NAMED_AFTER_THE_GPU = re.compile(r"-(gpu|cuda\d*x?|cu\d+)(-|$)")


class Overwritten(NamedTuple):
    loser: Package
    winner: Package | None  # None if the files are gone
    paths: Sequence[str]


def find_overwritten(packages: Iterable[Package]) -> list[Overwritten]:
    """Return each pair of distributions that record one library with different sizes."""
    claims: dict[tuple[str, str], list[Package]] = {}
    for package in packages:
        for relative in package.libraries:
            claims.setdefault((package.site, relative), []).append(package)
    pairs: dict[tuple[Package, Package], list[str]] = {}
    for (site, relative), owners in claims.items():
        if len(owners) > 1 and (winner := last_writer(owners, relative)):
            for loser in (x for x in owners if x.libraries[relative] != winner.libraries[relative]):
                pairs.setdefault((loser, winner), []).append(f"{site}/{relative}")
    return [Overwritten(*pair, paths) for pair, paths in pairs.items()]


def last_writer(owners: Sequence[Package], relative: str) -> Package | None:
    """Return the distribution that recorded the present size of a library."""
    size = owners[0].machine.fs.size(f"{owners[0].site}/{relative}")
    return next((each for each in owners if size is not None and each.libraries[relative] == size), None)


def find_deleted(packages: Iterable[Package]) -> Iterator[Overwritten]:
    """Yield the GPU builds that have lost a whole package, as they do when their twin is uninstalled.

    A missing library alone is not enough: people delete those that they do not use, to shrink an image.
    """
    for package in packages:
        exists, site = package.machine.fs.exists, package.site
        tops = {each.partition("/")[0] for each in package.libraries} - {"nvidia"}
        for top in sorted(x for x in tops if x.isidentifier() and not exists(f"{site}/{x}/__init__.py")):
            paths = (f"{site}/{each}" for each in package.libraries if each.startswith(f"{top}/"))
            missing = [each for each in paths if not exists(each)]
            if missing and package.records(f"{top}/__init__.py") and is_gpu_build(package):
                yield Overwritten(package, None, missing)
                break


def is_gpu_build(package: Package) -> bool:
    """Return whether a distribution's name or requirements say that it is built for CUDA."""
    needs_nvidia = any(each.lower().startswith(("nvidia-", "nvidia_")) for each in package.requires)
    return bool(_NAMED_AFTER_THE_GPU.search(package.name)) or (
        needs_nvidia and not package.name.endswith("-cpu")
    )
