"""Chooses, among the probed programs, those to try as the opener of a library."""

import os
from collections.abc import Callable, Iterable, Iterator

from ..formats.elf.binary import Binary
from ..inputs.model import Root
from ..machine.machine import Machine
from .outcome import Outcome

_MAX_OF_A_KIND = 16  # they can still differ in the symbols that they export


class Openers:
    """Programs by directory. Those with the same needs and search paths are of one kind."""

    def __init__(self, machine: Machine, programs: Iterable[Binary]) -> None:
        self._machine = machine
        self._below: dict[str, dict[object, list[Binary]]] = {}
        self._one_of_each_kind: dict[object, Binary] = {}
        for program in programs:
            kind = program.needed, program.rpath, program.runpath
            self._one_of_each_kind.setdefault(kind, program)
            for directory in machine.fs.lineage(os.path.dirname(program.path)):
                self._below.setdefault(directory, {}).setdefault(kind, []).append(program)

    def of(self, library: Binary) -> Iterator[Binary]:
        """Yield the programs to try, the nearest first. Trying all would take quadratic time."""
        directories = self._machine.fs.lineage(os.path.dirname(library.path)) if self._below else ()
        nearest = next((self._below[each] for each in directories if each in self._below), {})
        first = (each for alike in nearest.values() for each in alike[:_MAX_OF_A_KIND])
        yield from dict.fromkeys([*first, *self._one_of_each_kind.values()])


OpenRoot = Callable[[Root], list[Outcome]]  # the load comes first; none is returned for a foreign file
