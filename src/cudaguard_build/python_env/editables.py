"""Where editable installs keep their files. Their import hooks are parsed, never run."""

import ast
import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..machine.machine import Machine
from .distributions import EggLink, Package
from .import_trace import parse

_HOOK = re.compile(r"(__editable___\w+_finder|_\w+_editable(_loader)?|_editable_skbc_\w+)\.py")
_MESON_DESTINATION = re.compile(r"\{py_(?:plat|pure)lib\}/(.+)")


class Editable(NamedTuple):
    package: Package
    directories: tuple[str, ...]  # that it adds to the import path
    # What its import hook serves, such as `pkg/ops`, and from where. A module's file may lack its suffix.
    places: Mapping[str, str]
    rebuilds: bool  # its import runs its build first

    def find(self, relative: str) -> Iterator[str]:
        """Yield the paths from which its import hook may serve a file."""
        for name, place in self.places.items():
            if f"{relative}/".startswith(f"{name}/"):
                yield place + relative[len(name) :]


def find_editables(machine: Machine, packages: Iterable[Package]) -> Iterator[Editable]:
    for package in (each for each in packages if each.is_editable):
        own = [f"{package.site}/{name}" for name in sorted(package.top_level)]
        directories = [x for path in own if path.endswith(".pth") for x in listed_in_pth(machine, path)]
        directories += [os.path.dirname(package.info)] if isinstance(package, EggLink) else []
        places: dict[str, str] = {}
        rebuilds = False
        for path in (each for each in own if _HOOK.fullmatch(os.path.basename(each))):
            with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
                code = parse(machine.fs.read_bytes(path))
                places |= _setuptools_places(code) or _skbuild_places(code) or _meson_places(machine, code)
                rebuilds |= _rebuilds(code)
        paths = {name: path for name, path in places.items() if "\0" not in path}
        yield Editable(package, tuple(directories), paths, rebuilds)


def listed_in_pth(machine: Machine, path: str) -> list[str]:
    """Return the directories that a .pth file adds to the import path."""
    lines = (line.rstrip() for line in machine.fs.read_text(path).splitlines())
    paths = (line for line in lines if line and "\0" not in line and not line.startswith(("#", "import ")))
    return [os.path.join(os.path.dirname(path), line) for line in paths]


def _setuptools_places(code: ast.Module) -> dict[str, str]:
    for node in code.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and re.match(r"MAPPING\b", ast.unparse(node)):
            mapping = ast.literal_eval(node.value or "{}")
            return {name.replace(".", "/"): os.path.normpath(path) for name, path in mapping.items()}
    return {}


def _skbuild_places(code: ast.Module) -> dict[str, str]:
    """Return the modules that scikit-build-core keeps in its build directory. RECORD lists the others."""
    built: dict[str, str] = next(iter(_arguments_of("install", code)[1:]), {})
    outside = ((name.split(".")[:-1], path) for name, path in built.items() if os.path.isabs(path))
    return {"/".join([*parents, os.path.basename(path)]): path for parents, path in outside}


def _meson_places(machine: Machine, code: ast.Module) -> dict[str, str]:
    """Return the files of Meson's install plan, which meson-python serves from where they are built."""
    if not (arguments := _arguments_of("MesonpyMetaFinder", code)):
        return {}
    build = next(each for each in arguments[1:] if isinstance(each, str))
    plan = json.loads(machine.fs.read_text(f"{build}/meson-info/intro-install_plan.json"))
    files = (
        (path, x["destination"].replace("\\", "/")) for kind in plan.values() for path, x in kind.items()
    )
    return {match[1]: path for path, to in files if (match := _MESON_DESTINATION.fullmatch(to))}


def _rebuilds(code: ast.Module) -> bool:
    """Return whether a hook is meson-python's, or scikit-build-core's with `editable.rebuild`."""
    arguments = _arguments_of("install", code) or _arguments_of("install_inplace", code)
    flags = [each for each in arguments if isinstance(each, bool)]
    return flags[:1] == [True] or bool(_arguments_of("MesonpyMetaFinder", code))


def _arguments_of(function: str, code: ast.Module) -> list[Any]:
    """Return the literal arguments of a call in the last statements of a hook, which set it up."""
    calls = (node for last in code.body[-2:] for node in ast.walk(last) if isinstance(node, ast.Call))
    call = next((each for each in calls if getattr(each.func, "id", "") == function), None)
    return [ast.literal_eval(each) for each in call.args] if call else []
