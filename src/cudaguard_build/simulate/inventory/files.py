"""The files and wheels that the user names."""

from collections.abc import Iterator

from ... import catalog
from ...coverage import Item, Weight
from ...formats.cuda import involves_cuda
from ...formats.elf.binary import Binary
from ...formats.opened_by_name import named_cuda_libraries
from ..result import Simulation
from .loads import Loaded


def roots(simulation: Simulation) -> Iterator[Item]:
    loaded = Loaded(simulation.outcomes)
    for root in simulation.named.roots:
        binary = simulation.disk.read(root.path)
        assert isinstance(binary, Binary)
        item = loaded.item(Item("load", "file", root.path, "it needs torch, which fails to import"), binary)
        if item.is_checked or not root.only_if_cuda:
            yield item._replace(weight=Weight.MINOR) if root.is_optional and not item.is_checked else item
        yield from _opened_by_name(simulation, binary)


def damaged(simulation: Simulation) -> Iterator[Item]:
    """Yield the damaged files of the named directories, each of which has a finding."""
    for directory in simulation.named.directories:
        yield from (Item("load", "file", each.path, None) for each in directory.damaged)


def not_executable(simulation: Simulation) -> Iterator[Item]:
    """Yield the programs of an image that cannot be executed, each of which has a finding."""
    container = simulation.input.container
    return (Item("load", "file", each.path, None) for each in (container.obstacles if container else ()))


def below_roots(simulation: Simulation) -> Iterator[Item]:
    loaded, reason = Loaded(simulation.outcomes), "the files that need it do not load this copy"
    weight = Weight.MINOR if simulation.input.container else Weight.ESSENTIAL  # it may have spare copies
    for path in simulation.named.below_roots:
        binary = simulation.disk.read(path)
        assert isinstance(binary, Binary)
        item = loaded.item(Item("load", "file", path, reason), binary)
        yield item if item.is_checked else item._replace(weight=weight)
        yield from _opened_by_name(simulation, binary)


def _opened_by_name(simulation: Simulation, binary: Binary) -> Iterator[Item]:
    release_of = simulation.release_of
    # If it is built for a known release, the driver that it opens is checked.
    names = (x for x in named_cuda_libraries(binary) if catalog.stem(x) != "cuda" or not release_of(binary))
    if not catalog.is_cuda_library(binary.title) and (name := next(names, None)):
        yield Item("run", "file", binary.path, f"it may load {name} by name on first use", Weight.MINOR)


def wheels(simulation: Simulation) -> Iterator[Item]:
    loaded, reason = Loaded(simulation.outcomes), "the files that need it do not load this copy"
    given_up = {item.name for item in simulation.skipped}
    for wheel in (each for each in simulation.named.wheels if each.name not in given_up):
        yield Item("install", "file", wheel.name, None)
        for place, source in wheel.files:
            binary = simulation.disk.read(source)
            if isinstance(binary, Binary) and involves_cuda(binary):
                name = place.removeprefix(f"{wheel.site}/")
                yield loaded.item(Item("install", "file", name, reason), binary)
