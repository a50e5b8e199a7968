"""Loads a wheel's binaries as they will be installed in site-packages."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .. import catalog
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..formats.cuda import involves_cuda, is_torch_library
from ..formats.elf.binary import BadFile, Binary, stand_in
from ..inputs.binaries import holds_cuda
from ..inputs.wheel import UNKNOWN_SITE, Wheel, major_of
from ..machine.files import Disk, Files
from ..machine.machine import Machine
from ..machine.trace import Search
from .load import Loads
from .outcome import Outcome
from .result import Simulation
from .shipping import family, is_private

_MODULE = re.compile(r"\.(cpython-|abi3\.)")


def damaged_members(disk: Disk, wheel: Wheel) -> dict[str, BadFile]:
    """Return, by place, the truncated or corrupt files of a wheel that holds CUDA files."""
    read = {place: disk.read(source) for place, source in wheel.files}
    damaged = {
        place: each
        for place, each in read.items()
        if isinstance(each, BadFile) and disk.is_damaged(each, os.path.basename(place))
    }
    names = {each: os.path.basename(place) for place, each in damaged.items()}
    binaries = [each for each in read.values() if isinstance(each, Binary)]
    if not damaged or not holds_cuda(disk, binaries, names):
        return {}
    return {
        place: replace(each, path=f"{place.removeprefix(f'{wheel.site}/')} in {wheel.name}")
        for place, each in damaged.items()
    }


def simulate_wheel_file(simulation: Simulation, wheel: Wheel, loads: Loads) -> None:
    read = ((place, simulation.disk.read(source)) for place, source in wheel.files)
    members = {place: each for place, each in read if isinstance(each, Binary)}
    # The wheel as a whole stands for its members' CUDA code, so their contents are not read again.
    placed = [replace(binary, path=place, file="") for place, binary in members.items()]
    with_cuda = {place for place, binary in members.items() if involves_cuda(binary)}
    # A damaged member has a finding of its own, so its users go on as if it had loaded.
    names = (os.path.basename(place) for place, _ in wheel.files if place in simulation.damaged)
    stand_ins = {name: stand_in(name, simulation.machine.arch) for name in names}
    try:
        outcomes = load_installed(wheel, placed, stand_ins, simulation.machine, loads, simulation)
    except CannotCheck as reason:
        simulation.skipped.append(Item("install", "file", wheel.name, str(reason)))
        return
    tops = {_top(wheel, place) for place in members}
    families = {family(os.path.basename(place)) for place in members}
    for outcome in outcomes:
        resolution = outcome.resolution
        lacking = {x for x in resolution.failed if with_cuda and _is_unsupplied(wheel, x, tops)}
        is_private_only = simulation.settings.runtime == "elsewhere" or not resolution.root.is_program
        lacking = {x for x in lacking if not is_private_only or is_private(x.name, families)}
        simulation.unsupplied |= lacking
        if lacking or any(each.path in with_cuda for each in resolution.binaries()):
            simulation.outcomes.append(outcome)


def _top(wheel: Wheel, path: str) -> str:
    """Return the entry of site-packages that a path lies in, or `..` for one outside it."""
    return os.path.relpath(path, wheel.site).partition("/")[0]


def _is_unsupplied(wheel: Wheel, search: Search, tops: set[str]) -> bool:
    """Return whether a missing library other than CUDA's cannot come from a dependency or a preload."""
    root = search.chain[0]
    if catalog.is_cuda_library(search.name) or is_torch_library(search.name):
        return False
    if not root.is_program:  # an import may load it first, and what opens a plain library is not known
        return bool(_MODULE.search(root.title)) and not (wheel.declared or wheel.preloads)
    if _top(wheel, root.path).endswith(".data"):
        return False  # it is installed outside site-packages
    searched = {_top(wheel, x.path) for x in search.steps if x.path and x.path.startswith(wheel.site)}
    shares_a_directory = not set(map(family, tops)).isdisjoint(map(family, wheel.dependencies))
    return not (wheel.declared and (searched - tops or shares_a_directory))


def load_installed(
    wheel: Wheel,
    binaries: Sequence[Binary],
    others: Mapping[str, Binary],
    machine: Machine,
    loads: Loads,
    simulation: Simulation,
) -> list[Outcome]:
    """Load those of `binaries` that no other needs. They, and `others`, are assumed to find one another."""
    files = Files(simulation.disk, vanishes=wheel.vanishes)

    def load(root: Binary, assumed: Mapping[str, Binary]) -> Outcome:
        return loads.load(loads.loaders(machine, files, assumed)(root), root, python=wheel.interpreter)

    for binary in binaries:
        files.plan(binary, aliases=binary.planned)
    files.place(wheel.files)
    for binary in binaries:
        for name in binary.needed:
            supplier = wheel.supplier(name, major_of(binary))
            if supplier and not files.open(path := f"{wheel.site}/{supplier[1]}/{name}"):
                files.plan(stand_in(path, binary.arch), aliases=False)
    own = {**others, **{binary.soname: binary for binary in binaries if binary.soname}}
    # Where it is not known which of them are installed, each has to load on its own.
    needed = {name for binary in binaries for name in binary.needed if simulation.build.knows_installs}
    directories = {os.path.dirname(binary.path) for binary in binaries}
    outcomes = []
    for root in (binary for binary in binaries if binary.soname not in needed):
        outcome = load(root, own)
        failed = [search for search in outcome.resolution.failed if catalog.is_cuda_library(search.name)]
        excuses = {search.name: text for search in failed if (text := _excuse(wheel, search, directories))}
        if excuses:
            simulation.skipped += [Item("install", "build", "", x, Weight.MINOR) for x in excuses.values()]
            stand_ins = {name: stand_in(name, root.arch) for name in excuses}
            outcome = load(root, {**own, **stand_ins})
        lacking = [each for each in outcome.resolution.failed if not catalog.is_driver_library(each.name)]
        if lacking and all(wheel.supplier(each.name, major_of(each.requester)) for each in lacking):
            doubt = "a declared dependency provides it, so it works if that is loaded first"
            outcome = replace(outcome, doubt=doubt)
        outcomes.append(replace(outcome, stage="install"))
    return outcomes


def _excuse(wheel: Wheel, search: Search, own_dirs: set[str]) -> str | None:
    if catalog.is_driver_library(search.name):
        return None
    if wheel.preloads and (supplier := wheel.supplier(search.name, major_of(search.requester))):
        return f"{search.name} comes from {supplier[0]}, which the package's Python code may load first"
    for step in search.steps if wheel.site == UNKNOWN_SITE else ():
        directory = os.path.normpath(os.path.dirname(step.path or ""))
        tops = {each.split("/")[2] for each in own_dirs if each.count("/") > 1}
        is_elsewhere = directory != UNKNOWN_SITE and not any(
            f"{directory}/".startswith(f"{UNKNOWN_SITE}/{top}/") for top in tops
        )
        if (step.path or "").startswith(UNKNOWN_SITE) and is_elsewhere:
            return f"{search.name} is looked up through $ORIGIN in an unknown Python environment"
    return None
