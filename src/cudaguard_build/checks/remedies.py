"""The edits that might make searches end at a chosen copy. `fixes` finds out which of them work."""

import os
from collections.abc import Iterator, Sequence

from ..edits import (
    AddLibrary,
    AddLinkFolder,
    AddRpathLink,
    AddRunpath,
    DropPathEntry,
    LinkKind,
    PrependPathEntry,
    Remedy,
    UseRpathTag,
)
from ..elf.binary import Binary
from ..facts.driver import Driver
from ..facts.survey import Survey
from ..resolve.trace import Search
from .hits import Hit
from .wording import PATH_VARIABLES


def ways_to_reach(survey: Survey, hits: Sequence[Hit], copy: Binary | None) -> tuple[Remedy, ...]:
    """What is recorded in the binaries comes first: it holds in every shell."""
    ways: list[Remedy] = []
    to_build = [hit for hit in hits if survey.target_of(hit.attempt.resolution.root)]
    if copy and to_build:
        ways += _in_the_build(survey, to_build, copy)
    ways.append(tuple(dict.fromkeys(_drop_the_winner(survey, [hit.search for hit in hits]))))
    if copy and len(to_build) < len(hits):
        ways.append((PrependPathEntry("LD_LIBRARY_PATH", os.path.dirname(copy.path)),))
    return tuple(dict.fromkeys(filter(None, ways)))


def ways_to_driver(survey: Survey, driver: Driver, wanted: Sequence[Binary]) -> tuple[Remedy, ...]:
    """The driver's folder differs between machines, so no binary should record it."""
    first = ((PrependPathEntry("LD_LIBRARY_PATH", os.path.dirname(each.path)),) for each in wanted)
    return tuple(filter(None, [tuple(_drop_the_winner(survey, [driver.search])), *first]))


def kinds_of(survey: Survey, binaries: Sequence[Binary]) -> list[LinkKind]:
    return list(dict.fromkeys(target.kind for each in binaries if (target := survey.target_of(each))))


def _in_the_build(survey: Survey, hits: Sequence[Hit], copy: Binary) -> Iterator[Remedy]:
    folder = os.path.dirname(copy.path)
    direct = kinds_of(survey, [hit.search.requester for hit in hits if hit.search.direct])
    yield tuple(AddLinkFolder(kind, folder) for kind in direct)
    loads = [hit.search for hit in hits if hit.attempt.stage != "link"]
    nearest = kinds_of(survey, [[each for each in search.chain if each.planned][-1] for search in loads])
    runpath = tuple(AddRunpath(kind, folder) for kind in nearest)
    yield runpath
    linking = [hit.attempt.resolution.root for hit in hits if hit.attempt.stage == "link"]
    yield tuple(AddRpathLink(kind, folder) for kind in kinds_of(survey, linking) if kind not in direct)
    rpath: Remedy = (*map(UseRpathTag, nearest), *runpath)
    yield rpath
    # A prebuilt library with a RUNPATH inherits no path, so its user has to load the copy for it.
    names = dict.fromkeys(search.name for search in loads if not search.requester.planned)
    first = [AddLibrary(kind, os.path.join(folder, name), keep=True) for kind in nearest for name in names]
    if first:
        yield (*runpath, *first)
        yield (*rpath, *first)


def _drop_the_winner(survey: Survey, searches: Sequence[Search]) -> Iterator[DropPathEntry]:
    host, real_path = survey.scene.host, survey.disk.real_path
    for search in searches:
        if (search.found or search.obstacle) and search.rule in PATH_VARIABLES:
            path = search.steps[-1].path or ""
            if search.rule == "LD_PRELOAD":
                entries = host.env["LD_PRELOAD"].replace(":", " ").split()
                guilty = [each for each in entries if os.path.basename(each) == os.path.basename(path)]
            else:
                folder = real_path(os.path.dirname(path))
                entries = host.entries(search.rule)
                entries += [
                    part for each in entries if ";" in each for part in each.split(";")
                ]  # as ld.so does
                guilty = [each for each in entries if real_path(host.absolute(each)) == folder]
            yield from (DropPathEntry(search.rule, entry) for entry in guilty)
