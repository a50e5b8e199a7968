"""Environment modules (Lmod, Environment Modules). Their files are read as text, and never run."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from .machine import Machine

_TCL = re.compile(
    r"^[ \t]*(set|setenv|(?:pre|ap)pend-path)[ \t]+(?:-\S+[ \t]+\S+[ \t]+)?(\w+)[ \t]+(\S+)", re.M
)
_LUA = re.compile(
    r"""^[ \t]*(?:(?:local +)?(\w+) *=|(setenv|\w+pend_path) *\( *["'](\w+)["'] *,)(.*)""", re.M
)
_LUA_TOKEN = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(pathJoin\s*\(|\.\.)|(\w+)|(\S))""")
_UNKNOWN = "\0"  # stands for a value that is known only by running the file


class Module(NamedTuple):
    name: str  # quoted for a shell
    directories: tuple[str, ...]  # all that it puts into the environment
    program_directories: tuple[str, ...]  # those on PATH


def available_modules(machine: Machine, pattern: str) -> Iterator[Module]:
    """Yield the modules on MODULEPATH that are not loaded, and whose name matches, ignoring case."""
    seen = set(machine.entries("LOADEDMODULES"))
    for top in filter(os.path.isabs, machine.entries("MODULEPATH")):
        names = (os.path.relpath(x, top) for depth in ("*", "*/*") for x in machine.fs.glob(top, depth))
        files = [x for x in names if re.search(pattern, x, re.IGNORECASE)]
        files += [f"{x}/{version}" for x in files if "/" in x for version in machine.fs.names(f"{top}/{x}")]
        for file in sorted(files, reverse=True):
            name, text = file.removesuffix(".lua"), machine.fs.read_text(f"{top}/{file}", 1 << 20)
            if name in seen or not (text.startswith("#%Module") or name != file):
                continue
            seen.add(name)
            settings = _tcl_settings(text) if name == file else _lua_settings(text)
            entries = ((key, path) for key, value in settings for path in value.split(":"))
            paths = [(key, path) for key, path in entries if os.path.isabs(path) and machine.fs.is_dir(path)]
            on_path = tuple(path for key, path in paths if key == "PATH")
            yield Module(shlex.quote(name), tuple(path for _, path in paths), on_path)


def _tcl_settings(text: str) -> Iterator[tuple[str, str]]:
    """Yield each environment variable that a Tcl module file changes, with the value."""
    known: dict[str, str] = {}
    for command, name, word in _TCL.findall(text):
        value = re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda x: known.get(x[1] or x[2], _UNKNOWN), word)
        value = value.strip('"{}')[:4096]
        if command == "set":
            known[name] = value
        else:
            yield name, value


def _lua_settings(text: str) -> Iterator[tuple[str, str]]:
    """Yield the same for a Lua module file. Only strings, variables, `..` and pathJoin() are evaluated."""
    known: dict[str, str] = {}
    for local, _, name, expression in _LUA.findall(text):
        value, depth = "", 0
        for double, single, operator, variable, other in _LUA_TOKEN.findall(expression):
            if other and not depth:
                break
            depth += operator.endswith("(") - (other == ")")
            value += known.get(variable, _UNKNOWN) if variable else "/" if other == "," else double + single
        if local:
            known[local] = value[:4096]
        else:
            yield name, value


def module_that_added(machine: Machine, directory: str) -> str | None:
    """Name the module that put a directory on a path, with "probably" where only its name points to it."""
    loaded = [name for name in machine.entries("LOADEDMODULES") if name]
    directory = directory.rstrip("/")
    prefix = re.sub(r"(/targets/[^/]+)?/(lib(64)?|include)(/stubs)?$", "", directory) or directory
    mention = re.compile(re.escape(prefix) + r"(?![\w.-])")
    for name, file in zip(loaded, machine.entries("_LMFILES_"), strict=False):
        if mention.search(machine.fs.read_text(file, 1 << 20)):
            return f"module {name}"
    for name in loaded:
        package, version = os.path.split(name.lower())
        if package and os.path.basename(package) in directory.lower() and version in directory.lower():
            return f"module {name}"
    cuda_modules = [name for name in loaded if re.search("cuda|nvhpc", name, re.IGNORECASE)]
    return f"probably module {' or '.join(cuda_modules)}" if cuda_modules else None
