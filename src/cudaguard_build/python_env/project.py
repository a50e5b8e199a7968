"""The uv, Poetry or pixi project that an environment belongs to. Its next sync undoes what pip changes."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ..dist_info import canonical
from ..errors import InputError
from ..host import Host, read_bytes
from ..pyproject_file import parse_toml
from .environment import Environment


@dataclass(frozen=True)
class Project:
    tool: Literal["uv", "poetry", "pixi"]
    folder: str
    environment: str = "default"  # pixi has several

    @property
    def manifest(self) -> str:
        own = f"{self.folder}/pixi.toml"
        return own if self.tool == "pixi" and os.path.exists(own) else f"{self.folder}/pyproject.toml"

    @cached_property
    def locked(self) -> Mapping[str, str]:
        """The version of each package that the lock file of uv or Poetry has only one of."""
        versions: dict[str, list[str]] = {}
        for each in _toml(f"{self.folder}/{self.tool}.lock").get("package", ()):
            versions.setdefault(each.get("name"), []).append(each.get("version"))
        return {name: each[0] for name, each in versions.items() if len(each) == 1 and each[0]}

    def declares(self, name: str) -> bool:
        """Return whether the manifest names a package, in a list of requirements or as a key."""
        words = (re.split(r"[^\w.-]", each)[0] for each in _keys_and_items(_toml(self.manifest)))
        return name in map(canonical, words)


def project_of(host: Host, python: Environment) -> Project | None:
    if match := re.fullmatch(r"(.*)[/\\]\.pixi[/\\]envs[/\\]([^/\\]+)", python.prefix):
        return Project("pixi", match[1], match[2])
    parent, name = os.path.split(python.prefix)
    folder = parent if name == ".venv" else next(project_folders(host), None)
    if not folder or not os.path.exists(f"{folder}/pyproject.toml"):
        return None
    chosen = os.path.join(folder, host.env.get("UV_PROJECT_ENVIRONMENT") or ".venv")
    # The root of a workspace may be no project, and then nothing can be added to it.
    is_uvs = os.path.exists(f"{folder}/uv.lock") and "project" in _toml(f"{folder}/pyproject.toml")
    if is_uvs and os.path.realpath(chosen) == os.path.realpath(python.prefix):
        return Project("uv", folder)
    is_poetrys = name == ".venv" or name.startswith(_name_in_poetrys_cache(folder))
    return Project("poetry", folder) if is_poetrys and os.path.exists(f"{folder}/poetry.lock") else None


def project_folders(host: Host) -> Iterator[str]:
    """Yield the working folder and those above it that hold a project's manifest, nearest first."""
    folder = host.cwd
    while folder != (parent := os.path.dirname(folder)):
        if any(os.path.exists(f"{folder}/{name}") for name in ("pyproject.toml", "pixi.toml")):
            yield folder
        folder = parent


def _name_in_poetrys_cache(folder: str) -> str:
    """Return how the name starts of an environment that Poetry keeps outside the project."""
    manifest = _toml(f"{folder}/pyproject.toml")
    name = manifest.get("project", {}).get("name") or manifest.get("tool", {}).get("poetry", {}).get("name")
    return canonical(name or "non-package-mode")[:42] + "-"


def is_conda(python: Environment) -> bool:
    return os.path.isdir(f"{python.prefix}/conda-meta")


def _toml(path: str) -> dict[str, Any]:
    """Return the content of a TOML file, or nothing if the project's own tool would refuse it too."""
    try:
        return parse_toml(read_bytes(path), path)
    except InputError:
        return {}


def _keys_and_items(value: object) -> Iterator[str]:
    """Yield the keys of a TOML value and the strings in its arrays, at any depth."""
    if isinstance(value, dict):
        yield from value
        yield from (x for each in value.values() for x in _keys_and_items(each))
    for each in value if isinstance(value, list) else ():
        yield from [each] if isinstance(each, str) else _keys_and_items(each)
