"""The programs and libraries of a whole image that are loaded, and how much a failure of each means."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..coverage import Item, Weight
from ..formats.cuda import involves_cuda
from ..formats.elf.binary import Binary
from ..images.container import Launch
from ..images.scripts import is_shell
from ..images.survey import Survey, leading_to_cuda
from ..machine.files import Disk
from .binaries import ggml_backends, is_ggml_backend, opens_ggml_backends
from .model import NamedFiles, Root

_NOT_STARTED = "the entry point does not start it, and whatever does may set a search path"
_WRAPPERS = ("env", "tini", "dumb-init", "catatonit", "gosu", "su-exec", "nohup", "numactl", "stdbuf")
_UNKNOWN_OPENER = "the program that loads it is unknown"


def files_of_image(
    disk: Disk, launch: Launch, found: Survey, has_cuda_packages: bool, skipped: list[Item]
) -> NamedFiles:
    """Return the entry point, each CUDA program with its ggml backends, and the other CUDA libraries."""
    openers = [x for x in found.binaries if opens_ggml_backends(x) and _has_cuda_backend(disk, x, found)]
    libraries, programs = list[Binary](), list[Binary]()
    for each in leading_to_cuda(found, openers):
        if not isinstance(binary := disk.read(each.path), Binary):
            skipped.append(Item("load", "file", each.path, "the image's USER cannot read it", Weight.MINOR))
        elif binary.is_program:
            programs.append(binary)
        elif binary.arch == disk.machine.arch:
            libraries.append(binary)
        else:
            skipped.append(Item("load", "file", each.path, f"it is built for {each.arch}", Weight.MINOR))
    roots: dict[object, Root] = {}
    for program, root in _programs(disk, launch, programs, has_cuda_packages):
        roots.setdefault(program.identity, root)
        for backend in ggml_backends(program, disk, disk.machine.cwd):
            roots.setdefault(backend.identity, replace(root, path=backend.path, opened_by=root.path))
    needed = {name for each in (*programs, *libraries) for name in each.needed}
    others = [each for each in libraries if each.identity not in roots]
    below = [each for each in others if {each.soname, each.title} & needed]
    plugins = _plugins([each for each in others if each not in below])
    return NamedFiles((*roots.values(), *plugins), tuple(each.path for each in below))


def _programs(
    disk: Disk, launch: Launch, with_cuda: Sequence[Binary], has_cuda_packages: bool
) -> Iterator[tuple[Binary, Root]]:
    """Yield the programs to start, those whose failure is in doubt last."""
    machine, identities = disk.machine, {each.identity for each in with_cuda}
    certain = _readable(disk, launch.programs)
    started = [*certain, *(each for each in _readable(disk, launch.named) if each.is_program)]
    started_with_cuda = [each for each in started if each.identity in identities or involves_cuda(each)]
    near = machine.cwd, *machine.program_dirs(), *(os.path.dirname(disk.real_path(x.path)) for x in started)
    at_hand, has_a_purpose = set(map(disk.real_path, near)), has_cuda_packages or started_with_cuda
    strays = [each for each in with_cuda if has_a_purpose and os.path.dirname(each.path) not in at_hand]
    path_doubt = _launcher(launch, started_with_cuda)
    yield from ((each, Root(each.path)) for each in certain)
    for each in *started_with_cuda, *(x for x in with_cuda if x not in strays):
        yield each, Root(each.path, path_doubt=path_doubt, may_be_unused=True)
    yield from ((each, Root(each.path, doubt=_NOT_STARTED, may_be_unused=True)) for each in strays)


def _launcher(launch: Launch, started_with_cuda: Sequence[Binary]) -> str | None:
    """Return why the search path is in doubt, if something such as supervisord starts the programs."""
    if launch.is_idle or not launch.programs:
        return None
    last = launch.programs[-1]
    is_transparent = is_shell(last) or os.path.basename(last) in _WRAPPERS
    if any(is_transparent or each.path == last for each in started_with_cuda):
        return None
    return f"{last} may start it with another search path"


def _plugins(libraries: Sequence[Binary]) -> Iterator[Root]:
    copies = Counter(each.title for each in libraries)
    for each in libraries:
        # Of several builds of one backend, as Ollama has, the program chooses one that suits the host.
        is_needed = is_ggml_backend(each.path) and copies[each.title] == 1
        yield Root(each.path, path_doubt=_UNKNOWN_OPENER, is_plugin=True, is_optional=not is_needed)


def _has_cuda_backend(disk: Disk, program: Binary, found: Survey) -> bool:
    directories = os.path.dirname(program.path), disk.real_path(disk.machine.cwd)
    return any(is_ggml_backend(x.path) and os.path.dirname(x.path) in directories for x in found.with_cuda)


def _readable(disk: Disk, paths: Iterable[str]) -> list[Binary]:
    return [each for each in map(disk.read, paths) if isinstance(each, Binary)]
