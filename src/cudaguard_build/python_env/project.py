"""The uv, Poetry or pixi project that an environment belongs to. Its next sync undoes what pip changes."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ..dist_info import canonical
from ..errors import InputError
from ..machine.machine import Machine
from ..machine.versions import Version
from ..pyproject_file import parse_toml
from .environment import Environment
from .project_indexes import Source, general_indexes, own_sources
from .requirements import allows, marker_holds


@dataclass(frozen=True)
class Project:
    machine: Machine
    tool: Literal["uv", "poetry", "pixi"]
    directory: str
    environment: str = "default"  # pixi has several

    @property
    def manifest(self) -> str:
        is_pixi_toml = self.tool == "pixi" and self.machine.fs.exists(f"{self.directory}/pixi.toml")
        return f"{self.directory}/{'pixi.toml' if is_pixi_toml else 'pyproject.toml'}"

    @cached_property
    def locked(self) -> Mapping[str, str]:
        """The version of each package that appears exactly once in uv's or Poetry's lock file."""
        versions: dict[str, list[str]] = {}
        for each in _toml(self.machine, f"{self.directory}/{self.tool}.lock").get("package", ()):
            versions.setdefault(each.get("name"), []).append(each.get("version"))
        return {name: each[0] for name, each in versions.items() if len(each) == 1 and each[0]}

    def declares(self, name: str) -> bool:
        """Return whether the manifest names a package, in a list of requirements or as a key."""
        return any(
            canonical(re.split(r"[^\w.-]", each)[0]) == name for each in _keys_and_items(self._content)
        )

    def sources(self, name: str) -> list[Source]:
        return list(own_sources(self._content, self.tool, name))

    def add_options(self, names: Iterable[str]) -> list[str] | None:
        """Return the options with which one `add` keeps the sources of these packages, if it can."""
        if self.tool != "poetry":
            return ["--pypi"] if self.tool == "pixi" else []
        # Without the option, Poetry replaces a package's source with PyPI.
        sources = {next((each.name for each in self.sources(name)), "") for name in names}
        return [x for each in sources if each for x in ("--source", each)] if len(sources) < 2 else None

    def indexes(self, name: str, python: Environment) -> list[str] | None:
        """Return the URLs in which `add` looks for a package before PyPI, or None if that is not known."""
        sources = self.sources(name)
        # Only uv is known to keep a package's conditions, and pixi is not known to keep its index.
        is_kept = self.tool == "uv" or (self.tool == "poetry" and len(sources) == 1 and not sources[0].marker)
        if any(each.is_optional or not (each.url and is_kept) for each in sources):
            return None
        if len({each.url for each in sources if not each.url.rstrip("/").endswith("/cpu")}) > 1:
            return None  # a release would have to be on all of them
        here = [each.url for each in sources if marker_holds(python, each.marker)]
        return here[:1] or general_indexes(self._content, self.tool)

    @property
    def supported_pythons(self) -> list[Version]:
        """The Python versions, besides the environment's, that a new requirement must not exclude."""
        poetrys = self._content.get("tool", {}).get("poetry", {}).get("dependencies", {}).get("python", "")
        stated = str(self._content.get("project", {}).get("requires-python") or poetrys)
        lowest = re.search(r"(?:[>=~]=|[>^~]|^) *3\.(\d+)(?:\.(\d+))?", stated)
        if self.tool != "poetry":  # uv ignores upper bounds and exclusions
            return [(3, int(lowest[1]), int(lowest[2] or 0))] if lowest and self.tool == "uv" else []
        versions = ((3, minor, patch) for minor in range(8, 20) for patch in range(20))
        specifier = re.sub(r"^~(3\.\d+)$", r"~=\1.0", stated).replace("^", ">=")
        return [x for x in versions if lowest and allows(specifier, "{}.{}.{}".format(*x), if_invalid=False)]

    @cached_property
    def _content(self) -> dict[str, Any]:
        return _toml(self.machine, self.manifest)


def project_of(machine: Machine, python: Environment) -> Project | None:
    if match := re.fullmatch(r"(.*)[/\\]\.pixi[/\\]envs[/\\]([^/\\]+)", python.prefix):
        return Project(machine, "pixi", match[1], match[2])
    parent, name = os.path.split(python.prefix)
    directory = parent if name == ".venv" else next(project_dirs(machine), None)
    manifest = f"{directory}/pyproject.toml"
    if not directory or not machine.fs.exists(manifest):
        return None
    chosen = os.path.join(directory, machine.env.get("UV_PROJECT_ENVIRONMENT") or ".venv")
    # The root of a workspace may not be a project, and then nothing can be added to it.
    uses_uv = machine.fs.exists(f"{directory}/uv.lock") and "project" in _toml(machine, manifest)
    if uses_uv and machine.fs.resolve(chosen) == machine.fs.resolve(python.prefix):
        return Project(machine, "uv", directory)
    has_poetry_name = name == ".venv" or name.startswith(_name_in_poetrys_cache(machine, directory))
    if has_poetry_name and machine.fs.exists(f"{directory}/poetry.lock"):
        return Project(machine, "poetry", directory)
    return None


def project_dirs(machine: Machine) -> Iterator[str]:
    """Yield the working directory and those above it that hold a project's manifest, nearest first."""
    directory = machine.cwd
    while directory != (parent := os.path.dirname(directory)):
        if any(machine.fs.exists(f"{directory}/{name}") for name in ("pyproject.toml", "pixi.toml")):
            yield directory
        directory = parent


def _name_in_poetrys_cache(machine: Machine, directory: str) -> str:
    """Return the name prefix of an environment that Poetry keeps outside the project."""
    manifest = _toml(machine, f"{directory}/pyproject.toml")
    name = manifest.get("project", {}).get("name") or manifest.get("tool", {}).get("poetry", {}).get("name")
    return canonical(name or "non-package-mode")[:42] + "-"


def is_conda(python: Environment) -> bool:
    return python.machine.fs.is_dir(f"{python.prefix}/conda-meta")


def _toml(machine: Machine, path: str) -> dict[str, Any]:
    """Return the content of a TOML file, or nothing if the project's own tool would refuse it too."""
    try:
        return parse_toml(machine.fs.read_bytes(path), path)
    except InputError:
        return {}


def _keys_and_items(value: object) -> Iterator[str]:
    """Yield the keys of a TOML value and the strings in its arrays, at any depth."""
    if isinstance(value, dict):
        yield from value
        yield from (x for each in value.values() for x in _keys_and_items(each))
    for each in value if isinstance(value, list) else ():
        yield from [each] if isinstance(each, str) else _keys_and_items(each)
