"""The programs and libraries of a whole image that are loaded, and how much a failure of each means."""

import os
from collections import Counter
from collections.abc import Iterable

from ..coverage import Item, Weight
from ..formats.elf.binary import Binary
from ..images.container import Launch
from ..images.survey import Survey, leading_to_cuda
from ..machine.files import Disk
from .binaries import ggml_backends, is_ggml_backend, opens_ggml_backends
from .model import Root

_NOT_STARTED = "the entry point does not start it, and whatever does may set a search path"
_UNKNOWN_OPENER = "the program that loads it is unknown"


def roots_of_image(
    disk: Disk, launch: Launch, found: Survey, has_cuda_packages: bool, skipped: list[Item]
) -> Iterable[Root]:
    """Return the entry point, each CUDA program with its ggml backends, and the other CUDA libraries."""
    machine = disk.machine
    openers = [each for each in found.binaries if opens_ggml_backends(each)]
    with_cuda = leading_to_cuda(found, [x for x in openers if _has_cuda_backend(disk, x, found)])
    started = _readable(disk, [*launch.programs, *launch.named])
    identities = {each.identity for each in started}
    starts_cuda = has_cuda_packages or any(each.identity in identities for each in with_cuda)
    near = (machine.cwd, *machine.program_dirs(), *(os.path.dirname(each.path) for each in started))
    at_hand = set(map(disk.real_path, near))
    roots = {each.identity: Root(each.path) for each in _readable(disk, launch.programs)}
    for binary in _readable(disk, (each.path for each in with_cuda if each.is_program)):
        is_stray = (
            starts_cuda and binary.identity not in identities and os.path.dirname(binary.path) not in at_hand
        )
        roots.setdefault(binary.identity, Root(binary.path, doubt=_NOT_STARTED if is_stray else None))
    for root in sorted(roots.values(), key=lambda each: bool(each.doubt)):
        for program in _readable(disk, [root.path]):
            for backend in ggml_backends(program, disk, machine.cwd):
                roots.setdefault(backend.identity, Root(backend.path, root.path, doubt=root.doubt))
    needed = {name for each in with_cuda for name in each.needed}
    plugins = [
        x for x in with_cuda if not (x.is_program or x.identity in roots or {x.soname, x.title} & needed)
    ]
    copies = Counter(each.title for each in plugins)
    for plugin in _readable(disk, (each.path for each in plugins if each.arch == machine.arch)):
        # Of several builds of one backend, as Ollama has, the program chooses one that suits the host.
        is_needed = is_ggml_backend(plugin.path) and copies[plugin.title] == 1
        roots[plugin.identity] = Root(plugin.path, doubt=_UNKNOWN_OPENER, is_optional=not is_needed)
    for each in with_cuda:
        if not machine.fs.allows(each.path, os.R_OK):
            skipped.append(Item("load", "file", each.path, "the image's USER cannot read it", Weight.MINOR))
        elif each in plugins and each.identity not in roots:
            skipped.append(Item("load", "file", each.path, f"it is built for {each.arch}", Weight.MINOR))
    return roots.values()


def _has_cuda_backend(disk: Disk, program: Binary, found: Survey) -> bool:
    directories = os.path.dirname(program.path), disk.real_path(disk.machine.cwd)
    return any(is_ggml_backend(x.path) and os.path.dirname(x.path) in directories for x in found.with_cuda)


def _readable(disk: Disk, paths: Iterable[str]) -> list[Binary]:
    return [each for each in map(disk.read, paths) if isinstance(each, Binary)]
