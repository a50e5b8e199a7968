"""The interface between the importer and the package hooks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..coverage import Weight
from ..edits import ChangePackage
from ..formats.elf.binary import Binary
from ..machine.machine import Machine, Platform
from ..machine.toolkit import Toolkit
from ..python_env.distributions import Package
from ..python_env.libraries import InstalledLibrary
from ..report import Stage
from .interpreter import Interpreter


class ImportContext(NamedTuple):
    machine: Machine
    libraries: Sequence[InstalledLibrary]  # of the whole environment
    start: Interpreter  # that has imported nothing
    after_torch: Interpreter | None  # None if torch is absent or fails to import
    torch_cuda: str | None  # the release that torch was built for
    toolkits: Sequence[Toolkit]
    packages: Mapping[str, Package]  # as the fix on trial would leave them
    changes: Mapping[str, ChangePackage]  # of that fix

    def own(self, pattern: str) -> list[InstalledLibrary]:
        """Return the libraries whose relative paths start with `pattern`."""
        return [each for each in self.libraries if each.relative.startswith(pattern)]

    def binary(self, pattern: str) -> Binary | None:
        """Return the first valid library whose relative path starts with `pattern`."""
        files = (self.start.files.open(each.path) for each in self.own(pattern))
        return next((each for each in files if isinstance(each, Binary)), None)

    def source(self, relative: str) -> str:
        """Return the text of a file on the import path, or an empty string."""
        return self.machine.fs.read_text(self.start.python.locate(relative) or "")

    def is_replaced(self, package: str | None) -> bool:
        """Return whether the fix on trial brings other files for a package, which cannot be read yet."""
        change = self.changes.get(package or "")
        return change is not None and not change.extras

    def torch_for(self, package: str | None) -> Interpreter | None:
        """Return the interpreter in which to open what is built against torch, if that can be simulated."""
        return None if self.is_replaced(package) or self.is_replaced("torch") else self.after_torch

    def with_or_without_torch(self, attempt: Callable[[Interpreter], Interpreter]) -> Iterator[Interpreter]:
        """Yield the runs of a package that does not import torch, in a program that may have.

        torch loads CUDA's libraries from NVIDIA's wheels, and then every search finds them.
        """
        alone = attempt(self.start)
        helped = attempt(self.after_torch) if self.after_torch and not alone.is_acceptable else None
        if helped and helped.is_acceptable:
            advice = "import torch first, so that it loads the missing libraries"
            alone.action = f"unless torch is imported first, {alone.action}"
            alone.outcomes = [
                replace(each, action=alone.action, optional=True, advice=advice) for each in alone.outcomes
            ]
            yield helped
        yield alone


class BlindSpot(NamedTuple):
    """Something that a package does with CUDA, and that is not simulated."""

    stage: Stage
    reason: str
    weight: Weight = Weight.ESSENTIAL


class OnWindows(NamedTuple):
    """Marks a hook as valid on Windows too, and holds the fields that differ there."""

    modules: tuple[str, ...] = ()  # in addition
    blind_spot: BlindSpot | None = None


class Hook(NamedTuple):
    names: str  # a pattern for the canonical names of its distributions
    simulate: Callable[[ImportContext], Iterable[Interpreter]] | None = None  # yields each action's run
    modules: tuple[str, ...] = ()  # top-level modules that the general rules skip
    built_for: Callable[[Package], str | None] | None = None  # the CUDA release that its files state
    blind_spot: BlindSpot | None = None
    on_windows: OnWindows | None = None
    # Returns the command that rebuilds it with CUDA and the given CMake options.
    rebuild_command: Callable[[Platform, Sequence[str]], str] | None = None
    rebuild_variables: tuple[str, ...] = ()  # without which an installer does not build it from source
