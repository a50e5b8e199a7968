"""Decides which programs, libraries and Python environment of a started image are checked."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..coverage import Item, Weight
from ..errors import CannotCheck, InputError
from ..formats.elf.binary import Binary
from ..images.config import Config
from ..images.container import Container, Launch, Obstacle
from ..images.entry_point import read_launch
from ..images.executables import obstacle_of
from ..images.survey import Survey
from ..machine.files import Disk
from ..machine.machine import Machine
from ..platforms.linux.glibc import read_glibc
from ..python_env.environment import Environment
from ..python_env.from_files import environment_of, is_python
from .binaries import read_paths
from .image_roots import files_of_image
from .installed import InstalledToolkits
from .model import CheckInput, NamedFiles

_SYSTEM_PREFIXES = ("/usr", "/usr/local")


def read_image(
    disk: Disk, config: Config, found: Survey, paths: Sequence[str], python: str | None
) -> CheckInput:
    """Return the whole image, or only `paths` and `python` if any are given. Raises InputError for those."""
    machine = disk.machine
    launch, is_whole = read_launch(machine, config), not (paths or python)
    skipped: list[Item] = []
    interpreter = _interpreter(machine, launch) if is_whole else python and _named(machine, python)
    environment = _environment(disk, interpreter, found, skipped) if interpreter else None
    if is_whole:
        # A script may well activate the only environment that has CUDA packages.
        if not _cuda_sites(environment, found) and (only := _only_cuda_python(machine, found)):
            if environment:
                reason = f"it has no CUDA packages, so {only} was checked instead"
                skipped.append(Item("run", "environment", environment.python, reason, Weight.MINOR))
            environment = _environment(disk, only, found, skipped) or environment
        own = _cuda_sites(environment, found)
        named = files_of_image(disk, launch, found, bool(own), skipped)
        reason = "the checked Python does not import from there; name another interpreter with --python"
        weight = Weight.MINOR if own else Weight.ESSENTIAL
        skipped += found.skipped
        skipped += (
            Item("load", "environment", x, reason, weight) for x in found.sites_with_cuda if x not in own
        )
    elif paths or not environment or environment.prefix in _SYSTEM_PREFIXES:
        given = read_paths(machine, disk, paths)
        named, skipped = given.named, [*skipped, *given.skipped]
    else:  # conda's packages keep their libraries outside site-packages
        named = files_of_image(disk, Launch(), found.below(environment.prefix), False, skipped)
    if doubt := launch.file_doubt or launch.path_doubt:
        skipped.append(
            Item("run", "environment", "the entry script", f"it was not run, and {doubt}", Weight.MINOR)
        )
    of_the_entry_point = [launch.obstacle] if is_whole and launch.obstacle else []
    obstacles = {each.path: each for each in (*_obstacles(disk, launch, named), *of_the_entry_point)}
    container = Container(
        config.knows_env, config.volumes, launch, (), found.homes, found.copies, is_whole=not paths
    )
    container = replace(container, obstacles=tuple(_in_volumes(container, x) for x in obstacles.values()))
    failing = {each.path for each in container.obstacles if not each.needs_chmod}
    roots = (x for x in named.roots if not failing & {x.path, x.opened_by})
    return CheckInput(
        machine,
        named=replace(named, roots=tuple(roots)),
        python=environment,
        toolkits=InstalledToolkits(machine).toolkits,
        skipped=tuple(skipped),
        container=container,
    )


def _environment(disk: Disk, python: str, found: Survey, skipped: list[Item]) -> Environment | None:
    """Return an interpreter's environment, or list it as skipped if its imports cannot be simulated."""
    try:
        environment, program = environment_of(disk.machine, python), disk.read(python)
        if not (isinstance(program, Binary) and program.interpreter):
            raise CannotCheck("it is not a dynamically linked program")
        read_glibc(disk.machine, program.arch, program.interpreter)  # which refuses any other loader
    except CannotCheck as reason:
        weight = Weight.ESSENTIAL if found.sites_with_cuda else Weight.MINOR
        skipped.append(Item("load", "environment", python, str(reason), weight))
        return None
    return environment


def _cuda_sites(environment: Environment | None, found: Survey) -> list[str]:
    own = set(map(environment.machine.fs.resolve, environment.path)) if environment else set()
    return [each for each in found.sites_with_cuda if each in own]


def _only_cuda_python(machine: Machine, found: Survey) -> str | None:
    sites = found.sites_with_cuda
    layout = machine.platform.python_layout(machine, sites[0]) if len(sites) == 1 else None
    return layout.python if layout else None


def _named(machine: Machine, python: str) -> str:
    if not (path := machine.which(python)):
        raise InputError(f"{python} is not a program in the image")
    return os.path.normpath(path)


def _interpreter(machine: Machine, launch: Launch) -> str | None:
    """Return the Python that the entry point runs, or else the one on PATH."""
    started = [*launch.programs, *launch.named]
    uses_project = any(os.path.basename(each) == "uv" for each in started)
    project = f"{machine.env.get('UV_PROJECT_ENVIRONMENT') or '.venv'}/bin/python"
    names = [*([project] if uses_project else ()), *filter(is_python, started), "python", "python3"]
    return next((os.path.normpath(path) for path in map(machine.which, names) if path), None)


def _obstacles(disk: Disk, launch: Launch, named: NamedFiles) -> Iterator[Obstacle]:
    for root in named.roots:
        is_program = isinstance(binary := disk.read(root.path), Binary) and binary.is_program
        if is_program and not root.only_if_cuda and (obstacle := obstacle_of(disk.machine, root.path)):
            is_changed = obstacle.needs_chmod and launch.changes_modes
            doubt = "the entry point runs chmod" if is_changed else launch.file_doubt
            yield obstacle._replace(doubt=root.doubt or doubt)


def _in_volumes(container: Container, obstacle: Obstacle) -> Obstacle:
    volume = container.volume_with(obstacle.path)
    return obstacle._replace(doubt=f"{volume} is a volume") if volume else obstacle
