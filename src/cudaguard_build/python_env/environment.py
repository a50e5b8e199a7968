"""An interpreter and its import path."""

import ast
import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..coverage import Item
from ..errors import CannotCheck, InputError
from ..machine.machine import Machine
from .distributions import Package, find_packages
from .editables import Editable, find_editables, listed_in_pth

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
_PATH_VARIABLES = ("PYTHONPATH", "PYTHONNOUSERSITE")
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
    sites: tuple[str, ...]  # in the order in which they are searched
    site: str  # where an installer writes
    is_trusted: bool = False  # the user has named or activated it, so its programs may be run
    user_site: str = ""  # one of `sites`, if the interpreter reads it

    @cached_property
    def path(self) -> tuple[str, ...]:
        """sys.path without the standard library."""
        machine, fs = self.machine, self.machine.fs
        path = [machine.absolute(entry) for entry in machine.entries("PYTHONPATH") if entry]
        for site in self.sites:
            if site != self.user_site or machine.env.get("PYTHONNOUSERSITE", "") in ("", "0"):
                files = (f"{site}/{name}" for name in fs.names(site) if name.endswith(".pth"))
                path += [site, *(each for file in files for each in listed_in_pth(machine, file))]
        return tuple({fs.resolve(each): os.path.normpath(each) for each in filter(fs.is_dir, path)}.values())

    def on(self, machine: Machine) -> "Environment":
        """Return the environment with the import path that another machine's variables give it."""
        variables = {name: machine.env.get(name) for name in _PATH_VARIABLES}
        if all(self.machine.env.get(name) == value for name, value in variables.items()):
            return self
        key = self, *variables.values()  # so that the trials of fixes list the packages once
        changed = replace(self, machine=self.machine.changed(variables))
        environment: Environment = self.machine.answers.setdefault(key, changed)
        return environment

    @property
    def packages(self) -> dict[str, Package]:
        return self._listing[0]

    @property
    def problems(self) -> list[Item]:
        return self._listing[1]

    @cached_property
    def _listing(self) -> tuple[dict[str, Package], list[Item]]:
        return find_packages(self.machine, self.path)

    @cached_property
    def editables(self) -> list[Editable]:
        return list(find_editables(self.machine, self.packages.values()))

    def locate(self, relative: str) -> str | None:
        """Return a file on the import path, or else in an editable install."""
        exists = self.machine.fs.exists
        found = next(filter(exists, (f"{each}/{relative}" for each in self.path)), None)
        return found or next(
            (path for x in self.editables for path in x.find(relative) if exists(path)), None
        )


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
        sites=tuple(map(os.path.normpath, sites)),
        site=next(filter(machine.fs.is_dir, answer["own"]), answer["own"][0]),
        is_trusted=True,
        user_site=os.path.normpath(str(answer["user"])),
    )


def environment_around(machine: Machine, site: str) -> Environment | None:
    """Return the environment around a site-packages directory, without running its interpreter."""
    if not (layout := machine.fs.is_dir(site) and machine.platform.python_layout(machine, site)):
        return None
    site, is_venv = os.path.normpath(site), machine.fs.exists(f"{layout.prefix}/pyvenv.cfg")
    shared = [layout.base_site] if is_venv and shares_system_packages(machine, layout.prefix) else []
    return Environment(machine, *layout[:6], (site, *shared), site)


def _sites(machine: Machine, answer: dict[str, list[str]]) -> list[str]:
    user = [str(answer["user"])]
    if not answer["venv"]:
        return [*user, *answer["system"]]
    shares = shares_system_packages(machine, answer["venv"][0])
    return [*answer["own"], *user, *answer["system"]] if shares else answer["own"]


def shares_system_packages(machine: Machine, venv: str) -> bool:
    settings = machine.fs.read_text(f"{venv}/pyvenv.cfg").replace(" ", "").lower()
    return "include-system-site-packages=false" not in settings
