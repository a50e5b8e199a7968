"""Which references the chosen libraries leave undefined."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .. import catalog
from ..elf.binary import Binary
from ..elf.symbols import Definition
from .files import Disk
from .trace import Unbound


def missing_versions(requester: Binary, chosen: Mapping[str, Binary]) -> Iterator[Unbound]:
    """Version nodes that a library lacks. Of a planned binary we know only that it will need one."""
    for name, versions in requester.version_needs.items():
        provider = chosen.get(name)
        if provider and provider.versions:
            absent = [version for version in versions if version not in provider.versions]
            if absent and not (requester.planned and len(absent) < len(versions)):
                yield Unbound(requester, name, None, absent[0])


def undefined_symbols(
    requester: Binary, chosen: Mapping[str, Binary], scope: Sequence[Binary], disk: Disk, *, linking: bool
) -> list[Unbound]:
    """The strong references of a file that no file in `scope` defines."""
    if not (symbols := requester.symbols):
        return []
    direct = [chosen[name] for name in requester.needed if name in chosen]
    # Most symbols come from a direct dependency, and the same few files meet in every program.
    key = (requester.identity, linking, *(binary.identity for binary in direct))
    if key not in disk.leftovers:
        disk.leftovers[key] = []
        for reference in symbols.references:
            symbol = Unbound(requester, reference.library, reference.name, reference.version)
            named = [chosen[reference.library]] if reference.library and reference.library in chosen else []
            if not reference.weak and not _bound(symbol, [*named, *direct], chosen, linking):
                lazy = not linking and not requester.bind_now and symbols.is_only_called(reference)
                disk.leftovers[key].append(replace(symbol, lazy=lazy))
    unbound = (symbol for symbol in disk.leftovers[key] if not _bound(symbol, scope, chosen, linking))
    return [replace(symbol, requester=requester) for symbol in unbound]


def could_come_from_unseen_code(symbol: Unbound) -> bool:
    """Whether code that is not compiled yet, or an unknown host program, might define it."""
    if symbol.version:
        return False
    needs_cuda = any(map(catalog.is_cuda_library, symbol.requester.needed))
    return not (needs_cuda and catalog.is_cuda_symbol(symbol.symbol or ""))


def satisfies(provider: Binary, symbol: Unbound, *, linking: bool = False) -> bool:
    if symbol.symbol is None:
        return symbol.version in provider.versions
    definitions = provider.symbols.definitions(symbol.symbol) if provider.symbols else []
    return any(_matches(definition, symbol.version, linking) for definition in definitions)


def _bound(symbol: Unbound, scope: Sequence[Binary], chosen: Mapping[str, Binary], linking: bool) -> bool:
    named = chosen.get(symbol.library or "")
    if named and named.planned:
        return True
    provider = next((binary for binary in scope if satisfies(binary, symbol, linking=linking)), None)
    if provider and provider is named and provider.symbols and not provider.symbols.has_version_table:
        return False  # ld.so stops on an assertion
    return provider is not None


def _matches(definition: Definition, version: str | None, linking: bool) -> bool:
    if version:
        return definition.version == version or (definition.version is None and not linking)
    return definition.default or definition.oldest
