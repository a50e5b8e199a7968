"""Decides which programs, libraries and Python environment of a started image are checked."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..coverage import Item, Weight
from ..errors import CannotCheck, InputError
from ..formats.elf.binary import Binary
from ..images.config import Config
from ..images.container import Container, Launch, Obstacle
from ..images.entry_point import obstacle_of, read_launch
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


def read_image(
    disk: Disk, config: Config, found: Survey, paths: Sequence[str], python: str | None
) -> CheckInput:
    """Return the whole image, or only `paths` and `python` if any are given. Raises InputError for those."""
    machine = disk.machine
    launch, is_whole = read_launch(machine, config), not (paths or python)
    skipped: list[Item] = []
    environment = None
    try:
        if interpreter := _interpreter(machine, launch) if is_whole else python and _named(machine, python):
            environment = _environment(disk, interpreter)
    except CannotCheck as failure:
        weight = Weight.LOUD if python or found.sites_with_cuda else Weight.MINOR
        skipped.append(Item("load", "environment", python or "Python", str(failure), weight))
    if is_whole:
        sites = {machine.fs.resolve(each) for each in environment.path} if environment else set()
        others = [each for each in found.sites_with_cuda if each not in sites]
        has_packages = len(others) < len(found.sites_with_cuda)
        named = files_of_image(disk, launch, found, has_packages, skipped)
        weight = Weight.MINOR if has_packages else Weight.ESSENTIAL
        reason = "the image's Python does not import from there; pass that environment's to --python"
        skipped += [*found.skipped, *(Item("load", "environment", x, reason, weight) for x in others)]
    else:
        given = read_paths(machine, disk, paths)
        named, skipped = given.named, [*skipped, *given.skipped]
    of_the_entry_point = [launch.obstacle] if is_whole and launch.obstacle else []
    obstacles = {each.path: each for each in (*_obstacles(disk, named), *of_the_entry_point)}
    container = Container(config.knows_env, config.volumes, launch, (), found.homes, is_whole=not paths)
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


def _environment(disk: Disk, python: str) -> Environment:
    """Return an interpreter's environment. Raises CannotCheck if its imports cannot be simulated."""
    environment, program = environment_of(disk.machine, python), disk.read(python)
    if not (isinstance(program, Binary) and program.interpreter):
        raise CannotCheck("it is not a dynamically linked program")
    read_glibc(disk.machine, program.arch, program.interpreter)  # which refuses any other loader
    return environment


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


def _obstacles(disk: Disk, named: NamedFiles) -> Iterator[Obstacle]:
    for root in named.roots:
        is_program = isinstance(binary := disk.read(root.path), Binary) and binary.is_program
        if is_program and not root.only_if_cuda and (obstacle := obstacle_of(disk.machine, root.path)):
            yield obstacle._replace(doubt=root.doubt)


def _in_volumes(container: Container, obstacle: Obstacle) -> Obstacle:
    volume = container.volume_with(obstacle.path)
    return obstacle._replace(doubt=f"{volume} is a volume") if volume else obstacle
