"""Which references the chosen libraries leave undefined."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ... import catalog
from ...formats.elf.binary import Binary
from ...formats.elf.symbols import Reference
from ...machine.files import Files
from ...machine.trace import Unbound


def missing_versions(requester: Binary, chosen: Mapping[str, Binary]) -> Iterator[Unbound]:
    """Yield the version nodes that a library lacks. A planned binary may need only one of them."""
    for name, versions in requester.version_needs.items():
        provider = chosen.get(name)
        if provider and provider.versions:
            absent = [version for version in versions if version not in provider.versions]
            is_supposed = requester.planned and name not in requester.measured
            if absent and not (is_supposed and len(absent) < len(versions)):
                yield Unbound(requester, name, None, absent[0])


def undefined_symbols(
    requester: Binary, chosen: Mapping[str, Binary], scope: Sequence[Binary], files: Files, *, linking: bool
) -> list[Unbound]:
    """Return the strong references of a file that no file in `scope` defines."""
    if not (symbols := requester.symbols):
        return []
    direct = {name: chosen[name] for name in requester.needed if name in chosen}
    # Most symbols come from a direct dependency, and the same few files meet in every program.
    is_intact = _is_intact(requester, direct, files.intact)
    key = (requester.identity, linking, is_intact, *(binary.identity for binary in direct.values()))
    cache = files.disk.unresolved_cache
    if key not in cache:
        # C++ calls between the untouched files of one wheel bind, and are most of torch's references.
        references = symbols.read_references(unversioned_cxx=False) if is_intact else symbols.references
        cache[key] = _not_from_direct_dependencies(references, direct, linking)
    asserted, remaining = cache[key]
    if remaining:
        tables = tuple(binary.symbols for binary in scope if binary.symbols)
        if (key, tables) not in cache:
            for table in tables:
                remaining = table.lacking(remaining, linking=linking)
            cache[key, tables] = asserted, remaining
        remaining = cache[key, tables][1]
    can_wait = not linking and not requester.bind_now
    return [
        Unbound(requester, each.library, each.name, each.version, can_wait and symbols.is_only_called(each))
        for each in (*asserted, *remaining)
        if linking or symbols.is_relocated(each)
    ]


def _is_intact(requester: Binary, direct: Mapping[str, Binary], intact: Mapping[str, object]) -> bool:
    """Return whether a file, and its dependencies in the same wheel, are unchanged since installation."""
    return intact.get(os.path.basename(requester.path)) == requester.identity and all(
        intact[name] == binary.identity for name, binary in direct.items() if name in intact
    )


def _not_from_direct_dependencies(
    references: Iterable[Reference], direct: Mapping[str, Binary], linking: bool
) -> tuple[list[Reference], list[Reference]]:
    """Return the references on which ld.so stops with an assertion, and those to look for elsewhere."""
    by_library: dict[str | None, list[Reference]] = {}
    for reference in references:
        if reference.library or not reference.weak:
            by_library.setdefault(reference.library, []).append(reference)
    unversioned = by_library.pop(None, [])
    tables = [binary.symbols for binary in direct.values() if binary.symbols]
    for table in sorted(tables, key=lambda table: -table.size):
        unversioned = table.lacking(unversioned, linking=linking)
    for name in (name for name, binary in direct.items() if binary.planned):
        unversioned = [each for each in unversioned if not catalog.defines(name, each.name)]
    asserted: list[Reference] = []
    for library, wanted in by_library.items():
        provider = direct.get(library or "")
        if provider and provider.symbols:
            lacking = provider.symbols.lacking(wanted, linking=linking)
            asserted += [] if provider.symbols.has_version_table else [r for r in wanted if r not in lacking]
            unversioned += lacking
        elif not provider:
            unversioned += wanted
    return asserted, [each for each in unversioned if not each.weak]


def could_come_from_unseen_code(symbol: Unbound) -> bool:
    """Return whether code that is not compiled yet, or an unknown host program, might define it."""
    if symbol.version:
        return False
    needs_cuda = any(map(catalog.is_cuda_library, symbol.requester.needed))
    return not (needs_cuda and catalog.is_cuda_symbol(symbol.symbol or ""))


def satisfies(provider: Binary, symbol: Unbound) -> bool:
    if symbol.symbol is None:
        return symbol.version in provider.versions
    return provider.symbols is not None and provider.symbols.defines(symbol.symbol, symbol.version)
