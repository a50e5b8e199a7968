"""Starts programs and opens libraries on the loader model."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial

from ..formats.cuda import needs_torch
from ..formats.elf.binary import Binary
from ..machine.files import Disk, Files
from ..machine.machine import Machine
from ..platforms.linux.glibc import INTERPRETERS, Glibc, read_glibc
from ..platforms.linux.loader import Loader, Process
from ..python_env.environment import Environment
from .hooks.torch import Torch, torch_of
from .interpreter import Interpreter
from .outcome import Outcome

LoaderFor = Callable[[Binary], Loader]


class Loads:
    def __init__(self, machine: Machine, disk: Disk) -> None:
        self._disk = disk
        self._read_glibc = cache(partial(read_glibc, machine))

    def glibc(self, machine: Machine, arch: str, interpreter: str | None) -> Glibc:
        return self._read_glibc(arch, interpreter or INTERPRETERS.get(arch)).on(machine)

    def loaders(self, machine: Machine, files: Files, assumed: Mapping[str, Binary] = {}) -> LoaderFor:
        shared = cache(lambda arch, path: Loader(machine, files, self.glibc(machine, arch, path), assumed))
        return lambda root: shared(root.arch, root.interpreter)

    def load(
        self, loader: Loader, root: Binary, programs: Iterable[Binary] = (), python: str | None = None
    ) -> Outcome:
        """Start a program, or open a library in `python`, or in an unknown program like one of `programs`."""
        if root.is_program:
            return Outcome("load", Process(loader, root).started)
        program = self._disk.read(python) if python else None
        opener = program if isinstance(program, Binary) and root.planned else None
        torch = torch_of(loader.machine, root)
        after_torch = torch and self._after_import(torch, loader, opener)
        outcome = Outcome("load", (after_torch or Process(loader, opener)).dlopen(root))
        if outcome.is_acceptable or after_torch:
            return outcome
        if needs_torch(root):
            return replace(outcome, doubt="it may work after `import torch`, which loads libraries first")
        for program in programs:
            process = Process(loader, program)
            starts = Outcome("load", process.started).is_acceptable
            if starts and Outcome("load", process.dlopen(root)).is_acceptable:
                return replace(outcome, doubt=f"it works when {program.title} loads it")
        return outcome

    def _after_import(self, torch: Torch, loader: Loader, program: Binary | None) -> Process | None:
        """Return a process that has imported the torch which an extension is built against, if that works."""
        machine, site, files = loader.machine, os.path.dirname(torch.directory), Files(self._disk)
        python = Environment(machine, "", "", "", (), ".so", "", (site,), site)
        process = Process(Loader(machine, files, loader.glibc), program)
        works = torch.simulate_import(Interpreter(machine, python, files, process))
        return process.fork(loader) if works else None
