"""Formats files, directories and searches as evidence for findings."""

import itertools
import os
from collections.abc import Iterator, Sequence

from ... import catalog
from ...formats.cuda import is_stub
from ...formats.elf.binary import BadFile, Binary
from ...machine.env_modules import module_that_added
from ...machine.file_owners import owner_of
from ...machine.machine import Machine
from ...machine.rules import RuleKind
from ...machine.trace import Search, Step
from ...machine.versions import dotted, toolkit_version_around, version_text
from ...report import Evidence, Place
from ...simulate.result import Simulation

_MAX_LISTED = 3


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + f" and {rest} more" if rest > 1 else ", ".join(names)


def with_names(names: Sequence[str], reason: str) -> str:
    """Return the reason why something was skipped, prefixed with its names, if any."""
    return f"{listed(list(filter(None, names)))}: {reason}" if any(names) else reason


def with_version(machine: Machine, path: str, shown: str | None = None) -> str:
    version = version_text(machine, path)
    return f"{shown or path} ({version})" if version else shown or path


def with_link_target(machine: Machine, path: str, *, is_bad: bool = False) -> str:
    """Return `link -> target` if symlinks lead from `path` to another file, and otherwise the path.

    A library's ordinary link to a versioned file in its own directory is omitted, unless that file `is_bad`:
    damaged, missing or a stub.
    """
    fs = machine.fs
    # On Windows, resolving a path can change how a directory is spelled even without a symlink.
    if not (fs.is_link(path) or (machine.platform.name == "Linux" and fs.exists(path, follow=False))):
        return fs.tidy(path)
    path, target = fs.tidy(path), fs.resolve(path)
    directory, name = os.path.split(path)
    is_ordinary = ".so" in name and f"{target}.".startswith(f"{fs.resolve(directory)}/{name}.")
    is_shown = target != os.path.normpath(machine.absolute(path)) and (is_bad or not is_ordinary)
    return f"{path} -> {target}" if is_shown else path


def described(machine: Machine, path: str, shown: str | None = None) -> str:
    """Return a file with its version and the package that owns it."""
    shown = shown or machine.fs.tidy(path)
    if machine.fs.is_pending(path) and catalog.is_driver_library(path):
        return f"the host's {os.path.basename(path)}"
    if owner := owner_of(machine, path):
        return f"{shown} ({owner.manager} package {owner.name} {owner.version})"
    return with_version(machine, path, shown)


def dir_of(simulation: Simulation, library: str) -> str:
    """Return the directory of a library, with the toolkit that it belongs to."""
    toolkit = next((toolkit for toolkit in simulation.input.toolkits if toolkit.holds(library)), None)
    version = dotted((toolkit and toolkit.version) or toolkit_version_around(simulation.machine, library))
    facts = [f"CUDA {version}"] if version and catalog.is_cuda_library(library) else []
    if toolkit and simulation.machine.fs.exists(toolkit.nvcc):
        facts.append(f"the toolkit of {toolkit.nvcc}")
    return os.path.dirname(library) + (f" ({', '.join(facts)})" if facts else "")


def blame_module(simulation: Simulation, variable: str, directory: str) -> Iterator[Evidence]:
    if module := module_that_added(simulation.machine, directory):
        yield Evidence("set by", f"{module}, which adds {directory} to {variable}")


def how_it_won(simulation: Simulation, search: Search) -> Iterator[Evidence]:
    """Yield the file at which a search ended, and the rule that led there."""
    rule, path, _ = search.steps[-1]
    assert path
    is_reused = search.earlier and rule.kind is not RuleKind.EARLIER_LOAD
    how = f"an earlier load, which found it through {rule}" if is_reused else str(rule)
    shown = with_link_target(simulation.machine, path, is_bad=not search.found or is_stub(search.found))
    file = described(simulation.machine, path, shown) if search.found else shown
    yield Evidence("uses", f"{file}, through {how}")
    if rule.variable:
        yield from blame_module(simulation, rule.variable, os.path.dirname(path))


def other_majors(machine: Machine, path: str) -> list[str]:
    """Return the file names in the directory of `path` that differ from it only in their version."""
    directory, name = os.path.split(path)
    is_dll = name.lower().endswith(".dll")
    prefix = name.partition("64_")[0] + "64_" if is_dll else name.partition(".so")[0] + ".so."
    others = [other for other in machine.fs.names(directory) if other.startswith(prefix) and other != name]
    return [other for other in others if not any(other.startswith(f"{short}.") for short in others)]


def search_rows(machine: Machine, search: Search) -> tuple[Place, ...]:
    """Return the trace, with each rule's empty directories on one row."""
    rows = []
    for rule, steps in itertools.groupby(search.steps, key=lambda step: step.rule):
        results = {os.path.dirname(step.path or ""): _result(machine, step) for step in steps}
        empty = [directory for directory, result in results.items() if not result]
        if empty:
            where = empty[0] if len(empty) == 1 else f"{len(empty)} directories"
            outcome = "no such library" if where else "no entry"
            rows.append(Place(str(rule), where, outcome, tuple(filter(None, empty))))
        rows += [Place(str(rule), x, result, (x,)) for x, result in results.items() if result]
    return tuple(rows)


def _result(machine: Machine, step: Step) -> str:
    if isinstance(step.result, Binary):
        return "a stub library" if is_stub(step.result) else with_version(machine, step.result.path, "found")
    if isinstance(step.result, BadFile):
        # `how_it_won` names the file that ends a search. One that is passed over appears only here.
        if step.result.loader != "fail" and machine.fs.is_link(step.result.path):
            return f"{step.result.what}: {with_link_target(machine, step.result.path, is_bad=True)}"
        return step.result.what
    if step.path and (others := other_majors(machine, step.path)):
        directory = os.path.dirname(step.path)
        return "only " + ", ".join(with_version(machine, os.path.join(directory, x), x) for x in others)
    return ""
