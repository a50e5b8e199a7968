"""Runs the package managers that download a toolkit. Their output goes to standard error."""

import importlib.util
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...errors import InputError
from ...local_files import temporary_dir
from ...machine.machine import Machine

_CHANNEL = "conda-forge"
_RATTLER = "py-rattler>=0.14"  # must match the `rattler` extra in pyproject.toml
_CONDA_VARIABLES = {
    "CONDA_REGISTER_ENVS": "false",  # or it would join the user's list of environments
    "CONDA_NOTIFY_OUTDATED_CONDA": "false",
}


def say(line: str) -> None:
    print(f"cudaguard: {line}", file=sys.stderr, flush=True)


def pip_of(machine: Machine) -> list[str] | None:
    """Return the start of a command that installs wheels, if any installer is available."""
    if uv := machine.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--no-user"]
    pip = machine.which("pip") or machine.which("pip3")
    return [pip, "install", "--no-user"] if pip else None


def install_wheels(machine: Machine, target: Path, requirements: Sequence[str]) -> None:
    if not (pip := pip_of(machine)):
        raise InputError("no package manager was found; install uv, pip, micromamba, conda or pixi")
    # The user's constraints are about their own environments. A symlink would depend on uv's cache.
    variables = dict.fromkeys(["PIP_REQUIRE_VIRTUALENV", "PIP_CONSTRAINT", "UV_CONSTRAINT", "UV_OVERRIDE"])
    link_mode = ["--link-mode=copy"] if machine.env.get("UV_LINK_MODE") == "symlink" else []
    options = ["--only-binary", ":all:", "--target", str(target), *(link_mode if pip[1] == "pip" else ())]
    _run(machine, [*pip, *options, *requirements], target.parent, variables)


def install_from_conda_forge(machine: Machine, directory: Path, specifications: Sequence[str]) -> Path:
    """Create an environment in or below a new directory, and return its prefix."""
    named = (machine.env.get(name, "") for name in ("MAMBA_EXE", "CONDA_EXE"))
    tools = map(machine.which, filter(None, ["micromamba", "mamba", *named, "conda", "pixi"]))
    tool = next(filter(None, tools), "")
    if os.path.basename(tool) == "pixi":
        _run(machine, [tool, "init", "--channel", _CHANNEL, str(directory)], directory.parent)
        manifest = ["--manifest-path", str(directory / "pixi.toml")]
        _run(machine, [tool, "add", *manifest, *specifications], directory)
        return directory / ".pixi/envs/default"
    if tool:
        options = ["--yes", "--prefix", str(directory), "--override-channels", "--channel", _CHANNEL]
        # `create` would add the user's default packages, and mamba's would list it among their environments.
        (directory / "conda-meta").mkdir(parents=True)
        (directory / "conda-meta/history").touch()
        _run(machine, [tool, "install", *options, *specifications], directory.parent, _CONDA_VARIABLES)
        return directory
    script = [sys.executable, str(Path(__file__).with_name("with_rattler.py")), _CHANNEL, str(directory)]
    with temporary_dir(str(directory.parent)) as scratch:
        variables = {}
        if not importlib.util.find_spec("rattler"):
            say("there is no conda, mamba, micromamba or pixi, so py-rattler is installed temporarily")
            install_wheels(machine, Path(scratch, "site"), [_RATTLER])
            variables["PYTHONPATH"] = f"{scratch}/site"
        _run(machine, [*script, *specifications], directory.parent, variables, "py-rattler")
    return directory


def _run(
    machine: Machine,
    command: Sequence[str],
    directory: Path,
    variables: Mapping[str, str | None] = {},
    name: str = "",
) -> None:
    name = name or ("pip" if command[0] == sys.executable else os.path.basename(command[0]))
    machine.log(f"run {shlex.join(command)}")
    env = machine.changed(variables).env
    try:
        # On an interrupt, this kills the installer before its directory is removed.
        done = subprocess.run(command, env=env, cwd=directory, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    except OSError as error:
        raise InputError(f"{name} cannot be run: {error.strerror}") from None
    if done.returncode:
        raise InputError(f"{name} could not install the packages; its error is above")
