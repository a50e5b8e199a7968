"""Weighs the failed loads of an image by what cannot be known about its start."""

import re
from collections.abc import Iterable
from dataclasses import replace

from .. import catalog
from ..images.container import Container, is_for_jetson
from ..inputs.model import Root
from ..machine.machine import Machine
from ..machine.trace import Resolution
from .outcome import Outcome

_UNKNOWN_ENV = (
    "a directory does not record the image's ENV, which may have a search path; pass it with --image-env"
)
_FOR_SOME_PROCESSORS = re.compile(r"/(glibc-hwcaps/[^/]+|lib[^/]*/(tls|haswell|x86_64|avx512_1|aarch64))$")
_ON_JETSON = "on a Jetson, NVIDIA's runtime may mount that library from the host"


def weighed(
    container: Container, machine: Machine, outcomes: Iterable[Outcome], roots: Iterable[Root]
) -> list[Outcome]:
    """Return the loads, each with the reason, if any, why it may work in the real container."""
    by_path, result = {each.path: each for each in roots}, []
    for each in outcomes:
        root = (None if each.package else by_path.get(each.resolution.root.path)) or Root("")
        doubt = (
            None if each.is_acceptable else root.doubt or _doubt(container, machine, each.resolution, root)
        )
        result.append(replace(each, doubt=each.doubt or doubt, optional=each.optional or root.is_optional))
    return result


def _doubt(container: Container, machine: Machine, resolution: Resolution, root: Root) -> str | None:
    launch = container.launch
    failed = [each for each in resolution.failed if not catalog.is_driver_library(each.name)]
    recorded = (x.runpath or x.rpath for search in failed for x in search.chain)
    entries = [x for each in filter(None, recorded) for x in each.split(":")]
    entries += machine.entries("LD_LIBRARY_PATH")
    if launch.file_doubt:
        return launch.file_doubt
    if volume := next(filter(None, map(container.volume_with, entries)), None):
        return f"the search path leads into {volume}, which is a volume"
    names = [*(each.name for each in failed), *(each.library or "" for each in resolution.unbound)]
    if is_for_jetson(machine) and all(x.startswith("libnv") or catalog.is_cuda_library(x) for x in names):
        return _ON_JETSON
    if any(_FOR_SOME_PROCESSORS.search(home) for name in names for home in container.homes.get(name, ())):
        return "the image has a copy that the loader uses on some processors"
    if not _depends_on_the_search_path(container, resolution):
        return None
    if launch.changes_directory and not all(each.startswith(("/", "$")) for each in entries):
        return "the entry point changes the working directory, which is on the search path"
    return launch.path_doubt or root.path_doubt or (None if container.knows_env else _UNKNOWN_ENV)


def _depends_on_the_search_path(container: Container, resolution: Resolution) -> bool:
    """Return whether each failure has another copy in the image, of the library or of one that needs it."""
    copies = container.copies
    return all(
        catalog.is_driver_library(each.name)
        or copies[each.name] > bool(each.obstacle)
        or any(copies[user.title] > 1 for user in each.chain[1:])
        for each in resolution.failed
    ) and all(
        not x.library or max(copies[x.library], copies[x.requester.title]) > 1 for x in resolution.unbound
    )
