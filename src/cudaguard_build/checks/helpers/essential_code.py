"""Separates GPU code that must run on a GPU from code that may be a variant for other GPUs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...formats.elf.binary import Binary
from ...simulate.gpu_code import GpuCode
from ...simulate.result import Simulation


class _Group(NamedTuple):
    """Files that are used together. `main` is the program or named library that loads the others."""

    main: Binary | None
    members: list[object]  # their identities


def certain_failures(simulation: Simulation, codes: Sequence[GpuCode], gpu: int) -> set[GpuCode]:
    """Return the code that lacks a GPU's architecture and is certain to break what the user asked about.

    Without `target-arch`, only programs and torch are assumed to target this machine's GPUs.
    """
    is_named = bool(simulation.settings.target_arch)
    # torch has a few kernels for more GPUs than it supports.
    lacking = {x for x in codes if not x.runs_on(gpu) and (x.name == "torch" or not x.has_any_code_for(gpu))}
    failures = {x for x in lacking if x.name == "torch" or (is_named and not (x.is_package or x.file))}
    by_identity = {each.file.identity: each for each in codes if each.file}
    # An image may have a build of its program for each GPU, and a script that chooses one.
    has_another = any(each.runs_on(gpu) for each in codes)
    variants = {each.path for each in simulation.named.roots if each.may_be_unused and has_another}
    for main, members in _groups(simulation):
        if main and main.path in variants:
            continue
        if not (is_named or (main and main.is_program)):
            continue
        own = by_identity.get(main.identity) if main else None
        libraries = [code for each in members if (code := by_identity.get(each)) and code is not own]
        if own and own in lacking:
            failures.add(own)
        # Code with an `a` or `f` suffix is usually an optional fast path for one GPU.
        has_fallback = own and own not in lacking
        if lacking.issuperset(libraries):
            failures.update(x for x in libraries if not (has_fallback and _is_specialised(x)))
    return failures


def _is_specialised(code: GpuCode) -> bool:
    return any(each.suffix for each in code.architectures)


def _groups(simulation: Simulation) -> Iterator[_Group]:
    """Yield each program and each named library with what it loads, and each directory."""
    check_input = simulation.input
    in_directories = {path for each in check_input.named.directories for path in each.binaries}
    openers = {root.path: root.opened_by for root in check_input.named.roots}
    loaded: dict[str, list[object]] = {}
    for outcome in simulation.outcomes:
        root = outcome.resolution.root
        if root.path in openers:
            identities = (each.identity for each in outcome.resolution.binaries())
            loaded.setdefault(openers[root.path] or root.path, []).extend(identities)
    for path, members in loaded.items():
        main = simulation.disk.read(path)
        if isinstance(main, Binary) and (main.is_program or path not in in_directories):
            yield _Group(main, members)
    for directory in check_input.named.directories:
        files = (x for x in map(simulation.disk.read, directory.binaries) if isinstance(x, Binary))
        yield _Group(None, [x for file in files for x in (file.identity, *loaded.get(file.path, ()))])
