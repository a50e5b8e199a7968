"""An interpreter and its import path."""

import ast
import os
import re
from dataclasses import dataclass, field
from functools import cached_property

from ..coverage import Item
from ..errors import CannotCheck, InputError
from ..machine.machine import Machine
from .distributions import Package, find_packages

# Run with -I -S, so that no .pth file, sitecustomize or PYTHONPATH module runs. Python 3.8 must accept it.
_QUESTION = """
import _imp, os, site, sys
base, here = sys.base_prefix, os.path.dirname(sys.executable)
homes = [each for each in (here, os.path.dirname(here)) if os.path.isfile(each + "/pyvenv.cfg")]
# On Windows the list starts with the prefix itself, where nothing is installed.
sites = lambda prefix: site.getsitepackages([prefix])[-1 if os.name == "nt" else 0 :]
system = sites(base)
include = "%s/include/python%d.%d%s" % (base, *sys.version_info[:2], getattr(sys, "abiflags", ""))
# On Windows, the python.exe of a virtual environment only starts the real one.
program = __import__("_winapi").GetModuleFileName(0) if os.name == "nt" else os.path.realpath(sys.executable)
sys.prefix = os.path.dirname(here) if homes else base
print(ascii({
    "program": program, "prefix": sys.prefix, "version": tuple(sys.version_info[:3]),
    "suffix": _imp.extension_suffixes()[0], "include": include, "venv": homes[:1],
    "own": sites(sys.prefix), "user": site.getusersitepackages(), "system": system,
}))
"""
_FROM_A_VARIABLE = "import os; exec(bytes.fromhex(os.environ['_CUDAGUARD_QUESTION']))"
_IS_A_BROKEN_PYTHON = re.compile(r"Fatal Python error|Traceback|error while loading shared libraries|pyenv")


@dataclass(frozen=True)
class Environment:
    machine: Machine = field(compare=False, repr=False)
    python: str  # as the user would type it
    program: str  # the real executable
    prefix: str
    version: tuple[int, ...]
    suffix: str  # of extension modules
    include: str
    path: tuple[str, ...]  # sys.path without the standard library
    site: str  # where an installer writes
    is_trusted: bool = False  # the user has named or activated it, so its programs may be run

    @property
    def packages(self) -> dict[str, Package]:
        return self._listing[0]

    @property
    def problems(self) -> list[Item]:
        return self._listing[1]

    @cached_property
    def _listing(self) -> tuple[dict[str, Package], list[Item]]:
        return find_packages(self.machine, self.path)

    def locate(self, relative: str) -> str | None:
        return next(filter(self.machine.fs.exists, (f"{each}/{relative}" for each in self.path)), None)


def read_environment(machine: Machine, python: str) -> Environment:
    """Ask an interpreter for its paths. Raises InputError if it is not Python, CannotCheck if broken."""
    executable = machine.which(python)
    if not executable:
        if machine.fs.is_link(path := machine.absolute(python)):
            raise CannotCheck(f"{python} is a symlink to {machine.fs.resolve(path)}, which does not exist")
        raise InputError(f"{python} does not exist or cannot be run")
    # LD_PRELOAD would run a library's code, and it does not affect the paths.
    asking, code = machine.changed({"LD_PRELOAD": None}), _QUESTION
    if executable.lower().endswith((".bat", ".cmd")):  # such as pyenv's shim, which passes only one line
        asking, code = asking.changed({"_CUDAGUARD_QUESTION": code.encode().hex()}), _FROM_A_VARIABLE
    done = asking.run([executable, "-I", "-S", "-B", "-c", code])
    try:
        answer = ast.literal_eval(done.stdout.strip())
        sites = _sites(machine, answer)
    except (ValueError, SyntaxError, TypeError, KeyError):
        complaint = done.stderr.strip().rpartition("\n")[2]
        if _IS_A_BROKEN_PYTHON.search(done.stderr):
            raise CannotCheck(f"{python} does not start: {complaint}") from None
        raise InputError(f"{python} is not a Python 3 interpreter") from None
    return Environment(
        machine,
        python=executable,
        program=answer["program"],
        prefix=answer["prefix"],
        version=answer["version"],
        suffix=answer["suffix"],
        include=answer["include"],
        path=_import_path(machine, sites),
        site=next(filter(machine.fs.is_dir, answer["own"]), answer["own"][0]),
        is_trusted=True,
    )


def environment_around(machine: Machine, site: str) -> Environment | None:
    """Return the environment around a site-packages directory, without running its interpreter."""
    if not (layout := machine.fs.is_dir(site) and machine.platform.python_layout(machine, site)):
        return None
    site, is_venv = os.path.normpath(site), machine.fs.exists(f"{layout.prefix}/pyvenv.cfg")
    shared = [layout.base_site] if is_venv and _shares_system_packages(machine, layout.prefix) else []
    return Environment(machine, *layout[:6], _import_path(machine, [site, *shared]), site)


def _import_path(machine: Machine, sites: list[str]) -> tuple[str, ...]:
    path = [machine.absolute(entry) for entry in machine.entries("PYTHONPATH") if entry]
    for site in sites:
        path += [site, *_added_by_pth_files(machine, site)]
    directories = filter(machine.fs.is_dir, path)
    return tuple({machine.fs.resolve(each): os.path.normpath(each) for each in directories}.values())


def _sites(machine: Machine, answer: dict[str, list[str]]) -> list[str]:
    user = [] if machine.env.get("PYTHONNOUSERSITE") else [str(answer["user"])]
    if not answer["venv"]:
        return [*user, *answer["system"]]
    shares = _shares_system_packages(machine, answer["venv"][0])
    return [*answer["own"], *user, *answer["system"]] if shares else answer["own"]


def _shares_system_packages(machine: Machine, venv: str) -> bool:
    settings = machine.fs.read_text(f"{venv}/pyvenv.cfg").replace(" ", "").lower()
    return "include-system-site-packages=false" not in settings


def _added_by_pth_files(machine: Machine, site: str) -> list[str]:
    files = [name for name in machine.fs.names(site) if name.endswith(".pth")]
    lines = [line.rstrip() for name in files for line in machine.fs.read_text(f"{site}/{name}").splitlines()]
    paths = (line for line in lines if line and "\0" not in line and not line.startswith(("#", "import ")))
    return [os.path.join(site, line) for line in paths]
