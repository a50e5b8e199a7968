"""The steps of a simulation that depend on ld and ld.so."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from .. import catalog
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..formats.elf.binary import Binary
from ..inputs.model import Root
from ..inputs.wheel import Wheel
from ..machine.files import Disk, Files
from ..machine.machine import Machine
from ..machine.nvcc_config import Route
from ..machine.trace import AnyProcess, Resolution, Search
from ..platforms.linux.linker_query import LinkerQuery
from ..platforms.linux.loader import Chain, Process
from ..python_env.environment import Environment
from .build import simulate_build
from .hooks.triton import Triton, read_triton
from .load import Loads
from .openers import Openers, OpenRoot
from .outcome import Outcome
from .result import Simulation
from .shipping import moved_files, stand_ins
from .wheel import simulate_wheel_file


class ElfSteps:
    def __init__(self, machine: Machine, disk: Disk) -> None:
        self._linker_query = LinkerQuery(machine)
        self._loads = Loads(machine, disk)

    def files(self, disk: Disk, intact: Mapping[str, object] = {}) -> Files:
        return Files(disk, intact=intact)

    def simulate_targets(self, simulation: Simulation) -> None:
        try:
            with simulation.machine.timed("simulating the linker and the loader"):
                simulate_build(simulation, self._linker_query, self._loads)
        except CannotCheck as reason:
            config = simulation.input.nvcc_config
            # A compiler wrapper need not support -###.
            weight = Weight.ESSENTIAL if config and Route.WRAPPER in config.routes else Weight.LOUD
            simulation.skipped.append(Item("link", "build", "", str(reason), weight))

    def simulate_wheel(self, simulation: Simulation, wheel: Wheel) -> None:
        simulate_wheel_file(simulation, wheel, self._loads)

    def start_python(self, machine: Machine, files: Files, path: str) -> AnyProcess:
        program = files.open(path)
        if not isinstance(program, Binary) or not program.interpreter:
            raise CannotCheck(f"{path} is not a dynamically linked ELF program")
        return Process(self._loads.loaders(machine, files)(program), program)

    def triton(self, machine: Machine, python: Environment, files: Files) -> Triton | None:
        glibc = self._loads.glibc(machine, machine.arch, None)
        return read_triton(machine, python, files, glibc, self._linker_query)

    def opener(
        self, simulation: Simulation, files: Files, in_place: Callable[[], list[Outcome]] | None = None
    ) -> OpenRoot:
        """Return the function that opens a named file; with `in_place`, as if its directory were moved."""
        machine, assumed = simulation.machine, {}
        if in_place:
            paths = (path for each in simulation.named.directories for path in each.binaries)
            binaries = [each for path in paths if isinstance(each := simulation.disk.read(path), Binary)]
            files = moved_files(simulation.disk, simulation.shipped, binaries)
            assumed = stand_ins(binaries, in_place())
            machine = machine.changed({"LD_LIBRARY_PATH": None, "LD_PRELOAD": None})
        loader_for = self._loads.loaders(machine, files, assumed)
        named = (files.open(root.path) for root in simulation.named.roots)
        openers = Openers(machine, (each for each in named if isinstance(each, Binary) and each.is_program))

        def open_at_home(plugin: Binary) -> Outcome:
            """Open a plugin as Ollama does, with its directory and the one above on the search path."""
            home = os.path.dirname(plugin.path)
            path = ":".join([home, os.path.dirname(home), *machine.entries("LD_LIBRARY_PATH")])
            loaders = self._loads.loaders(machine.changed({"LD_LIBRARY_PATH": path}), files)
            return self._loads.load(loaders(plugin), plugin)

        def open_root(root: Root) -> list[Outcome]:
            binary, opener = files.open(root.path), root.opened_by and files.open(root.opened_by)
            if not isinstance(binary, Binary):
                raise CannotCheck("it no longer exists")
            if simulation.input.container and binary.is_program and not (binary.interpreter or binary.needed):
                return [Outcome("load", Resolution(binary))]  # an image of static programs has no loader
            if isinstance(opener, Binary) and opener.interpreter:
                outcome = Outcome("load", Process(loader_for(opener), opener).dlopen(binary))
            else:
                outcome = self._loads.load(loader_for(binary), binary, openers.of(binary))
            if (
                root.is_plugin
                and not outcome.is_acceptable
                and (at_home := open_at_home(binary)).is_acceptable
            ):
                reason = "it loads only if its program puts the libraries around it on the search path"
                simulation.skipped.append(Item("run", "file", root.path, reason, Weight.MINOR))
                return [at_home]
            failed = {search.name for search in outcome.resolution.failed}
            if failed and failed <= root.neighbours and not binary.is_program:
                doubt = "the program that loads it may already have loaded the missing library"
                return [replace(outcome, doubt=doubt)]
            return [outcome]

        return open_root

    def find(self, machine: Machine, disk: Disk, name: str, like: Binary | None) -> Search:
        arch, interpreter = (like.arch, like.interpreter) if like else (machine.arch, None)
        program = Binary("/", arch, is_program=True, interpreter=interpreter)
        return self._loads.loaders(machine, Files(disk))(program).search(name, (program,), program)

    def driver_search(self, simulation: Simulation, outcome: Outcome, name: str) -> Search | None:
        """Return the search for the driver that a load's cudart makes."""
        root, python = outcome.resolution.root, simulation.input.python
        if not (chain := next(_chains_to_cudart(simulation, outcome.resolution), None)):
            return None
        interpreter = simulation.disk.read(python.program) if python and not root.is_program else None
        program = interpreter if isinstance(interpreter, Binary) else root
        loader = self._loads.loaders(simulation.machine, Files(simulation.disk))(program)
        return loader.search(name, chain, program)


def _chains_to_cudart(simulation: Simulation, resolution: Resolution) -> Iterator[Chain]:
    """Yield the chain to each cudart, the shared one first. The RPATHs along it apply to its dlopen."""
    chains = [(resolution.root,), *((*x.chain, x.found) for x in resolution.searches if x.found)]
    yield from (chain for chain in chains if catalog.stem(chain[-1].title) == "cudart")
    for chain in chains:
        planned = simulation.planned.get(chain[-1].target or "")
        has_cudart = simulation.release_of(chain[-1]) or simulation.disk.add_on_major(chain[-1])
        if planned.has_cuda if planned else has_cudart:
            yield chain
