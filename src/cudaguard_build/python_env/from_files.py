"""Works out an interpreter's import path from the files around it, on a Linux machine that runs nothing."""

import os
import re

from ..errors import CannotCheck
from ..machine.machine import Machine
from .environment import Environment, shares_system_packages

_VERSIONED = re.compile(r"python3\.(\d{1,3})(t?)")


def is_python(path: str) -> bool:
    return bool(re.fullmatch(r"python(3(\.\d+t?)?)?", os.path.basename(path)))


def environment_of(machine: Machine, python: str) -> Environment:
    """Return the environment of an interpreter, given by its path. Raises CannotCheck."""
    fs = machine.fs
    program, here = fs.resolve(python), os.path.dirname(python)
    if fs.read_bytes(program, len(machine.platform.magic)) != machine.platform.magic:
        raise CannotCheck(f"{python} is a script, such as pyenv's; pass the real interpreter to --python")
    venv = next((x for x in (here, os.path.dirname(here)) if fs.is_file(f"{x}/pyvenv.cfg")), None)
    base = os.path.dirname(os.path.dirname(program))
    prefix = os.path.dirname(here) if venv else base
    if venv and (home := re.search(r"^home *= *(/.*\S)", fs.read_text(f"{venv}/pyvenv.cfg"), re.MULTILINE)):
        base = (
            os.path.dirname(fs.resolve(home[1])) if fs.resolve(prefix) == base else base
        )  # made with --copies
    # conda keeps python3.1 as a link to python3.11.
    names = os.path.basename(program), *sorted(fs.names(f"{prefix}/lib"), key=len, reverse=True)
    if not (version := next(filter(None, map(_VERSIONED.fullmatch, names)), None)):
        raise CannotCheck(f"the version of {python} cannot be told from its files")
    name, minor, threading = version[0], int(version[1]), version[2]
    user = f"{machine.env.get('PYTHONUSERBASE') or machine.env['HOME'] + '/.local'}/lib/{name}/site-packages"
    own, system = _sites(machine, prefix, name), _sites(machine, base, name)
    sites = (
        [user, *system]
        if not venv
        else [*own, user, *system]
        if shares_system_packages(machine, venv)
        else own
    )
    return Environment(
        machine,
        python,
        program,
        prefix,
        (3, minor, 0),
        f".cpython-3{minor}{threading}-{machine.arch}-linux-gnu.so",
        f"{base}/include/{name}",
        tuple(map(os.path.normpath, sites)),
        next(filter(fs.is_dir, own), own[0]),
        user_site=os.path.normpath(user),
    )


def _sites(machine: Machine, prefix: str, name: str) -> list[str]:
    """Return the directories for packages below a prefix. Distributions change those of /usr."""
    if prefix == "/usr" and machine.fs.exists("/etc/debian_version"):
        return [f"/usr/{each}/dist-packages" for each in (f"local/lib/{name}", "lib/python3", f"lib/{name}")]
    prefixes = ["/usr/local", prefix] if prefix == "/usr" else [prefix]
    return [f"{each}/{lib}/{name}/site-packages" for each in prefixes for lib in ("lib64", "lib")]
