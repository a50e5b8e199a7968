"""Reads the package indexes that the manifest of a uv, Poetry or pixi project uses for a package."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..dist_info import canonical

_TABLE_OF_SOURCES = {"uv": "sources", "poetry": "dependencies", "pixi": "pypi-dependencies"}


class Source(NamedTuple):
    """Where a manifest takes one package from. Without a `url`, that is a path or a repository."""

    name: str
    url: str
    marker: str = ""
    is_optional: bool = False  # it applies only with an extra or a dependency group


def own_sources(manifest: Mapping[str, Any], tool: str, package: str) -> Iterator[Source]:
    """Yield the sources that a manifest names for one package."""
    settings = _settings(manifest, tool)
    urls = {str(x.get("name")): str(x.get("url", "")) for x in _declared(settings)}
    groups = map(_table, _table(settings.get("group") or settings.get("feature")).values())
    for table in (_table(each.get(_TABLE_OF_SOURCES[tool])) for each in (settings, *groups)):
        for entry in (x for key, value in table.items() if canonical(key) == package for x in _tables(value)):
            name = str(entry.get("index") or entry.get("source") or "")
            if name or entry.keys() & {"git", "path", "url", "workspace"}:
                url = "https://pypi.org/simple" if name.lower() == "pypi" else name if "/" in name else ""
                marker = str(entry.get("marker") or entry.get("markers") or "")
                is_optional = bool(entry.keys() & {"extra", "group"} or re.search(r"\bextra\b", marker))
                yield Source(name, urls.get(name) or url, marker, is_optional)


def general_indexes(manifest: Mapping[str, Any], tool: str) -> list[str]:
    """Return the URLs of the indexes that are searched for any package, in their order."""
    settings = _settings(manifest, tool)
    declared = [
        x for x in _declared(settings) if not x.get("explicit") and x.get("priority", "primary") == "primary"
    ]
    options = {**settings, **_table(settings.get("pypi-options"))}
    extra = options.get("extra-index-url") or options.get("extra-index-urls")
    urls = [
        *(x.get("url") for x in declared),
        *(extra if isinstance(extra, list) else ()),
        options.get("index-url"),
    ]
    return [each for each in urls if isinstance(each, str)]


def _settings(manifest: Mapping[str, Any], tool: str) -> Mapping[str, Any]:
    """Return the tool's table of a pyproject.toml, or all of a pixi.toml."""
    return _table(_table(manifest.get("tool")).get(tool)) or (manifest if tool == "pixi" else {})


def _declared(settings: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return _tables(settings.get("index") or settings.get("source"))


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _tables(value: object) -> list[Mapping[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
