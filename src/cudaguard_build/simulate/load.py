"""Starts programs and opens libraries on the loader model."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from ..elf.binary import Binary
from ..elf.cuda import needs_torch
from ..host import Host
from ..python_env.environment import Environment
from ..resolve.files import Disk, Files
from ..resolve.glibc import INTERPRETERS, Glibc, read_glibc
from ..resolve.loader import Loader, Process
from .hooks.torch import Torch, torch_of
from .interpreter import Session
from .outcome import Attempt

LoaderFor = Callable[[Binary], Loader]


class Loads:
    def __init__(self, host: Host, disk: Disk) -> None:
        self._disk = disk
        self._read_glibc = cache(partial(read_glibc, host))

    def glibc(self, machine: str, interpreter: str | None) -> Glibc:
        return self._read_glibc(machine, interpreter or INTERPRETERS.get(machine))

    def loaders(self, host: Host, files: Files, assumed: Mapping[str, Binary] = {}) -> LoaderFor:
        shared = cache(lambda machine, path: Loader(host, files, self.glibc(machine, path), assumed))
        return lambda root: shared(root.machine, root.interpreter)

    def load(
        self, loader: Loader, root: Binary, programs: Sequence[Binary] = (), python: str | None = None
    ) -> Attempt:
        """Start a program, or open a library in `python`, or in an unknown host like one of `programs`."""
        if root.is_program:
            return Attempt("load", Process(loader, root).started)
        interpreter = self._disk.read(python) if python else None
        opener = interpreter if isinstance(interpreter, Binary) and root.planned else None
        torch = torch_of(root)
        after_torch = torch and self._after_import(torch, loader, opener)
        attempt = Attempt("load", (after_torch or Process(loader, opener)).dlopen(root))
        if attempt.works or after_torch:
            return attempt
        if needs_torch(root):
            return replace(attempt, doubt="it may work after `import torch`, which loads libraries first")
        for program in programs:
            process = Process(loader, program)
            if Attempt("load", process.started).works and Attempt("load", process.dlopen(root)).works:
                return replace(attempt, doubt=f"it works when {program.title} opens it")
        return attempt

    def _after_import(self, torch: Torch, loader: Loader, interpreter: Binary | None) -> Process | None:
        """The torch that an extension is built against stands for the one that it will run with."""
        site, files = os.path.dirname(torch.folder), Files(self._disk)
        python = Environment("", "", "", (), ".so", "", (site,), site)
        session = Session(python, files, Process(Loader(loader.host, files, loader.glibc), interpreter))
        return session.process.fork(loader) if torch.play(session) else None
