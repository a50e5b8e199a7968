"""Whether a DLL exports everything that another file imports from it."""

from collections.abc import Callable
from typing import TypeVar

from ...formats.elf.binary import Binary
from ...formats.pe.file import PeFile
from ...formats.pe.read import exported_symbols, imported_symbols
from ...machine.files import Files
from ...machine.trace import Unbound

_Table = TypeVar("_Table")


def missing_exports(files: Files, user: Binary, name: str, provider: Binary) -> list[Unbound]:
    """Return what `user` imports under a DLL's name, and `provider` lacks."""
    if not (isinstance(user, PeFile) and isinstance(provider, PeFile)):
        return []  # one of them is not built yet
    if all(files.intact.get(each.title) == each.identity for each in (user, provider)):
        return []
    wanted = _once(files, imported_symbols, user).get(name.lower(), ())
    offered = _once(files, exported_symbols, provider) if wanted else None
    lacking = (each for each in wanted if offered is not None and each not in offered)
    return [Unbound(user, name, x if isinstance(x, str) else f"ordinal {x}", None) for x in lacking]


def _once(files: Files, read: Callable[[str], _Table], file: PeFile) -> _Table:
    tables, key = files.disk.tables, (read, file.file)
    if key not in tables:
        tables[key] = read(file.file)
    table: _Table = tables[key]
    return table
