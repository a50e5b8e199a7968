"""Builds commands for the installer that manages an environment."""

import json
import re
import sys
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from ..credentials import mask_credentials
from ..machine.machine import Machine
from .distributions import Package
from .environment import Environment

# Without these flags an installer takes the old wheel from its cache, or builds for another torch.
REBUILD_FLAGS = "--force-reinstall", "--no-deps", "--no-build-isolation", "--no-cache-dir"


def pip_command(
    machine: Machine, python: Environment, verb: str, like: Package | None = None
) -> tuple[str, ...]:
    """Return the start of a command: uv's where it installed `like` or made the environment, else pip's."""
    if like:
        by_uv = like.read("INSTALLER").strip() == "uv"
    else:
        by_uv = "\nuv = " in machine.fs.read_text(f"{python.prefix}/pyvenv.cfg")
    has_pip = python.locate("pip")
    if (by_uv or not has_pip) and machine.which("uv"):
        return "uv", "pip", verb, "--python", python.python
    pip = (
        [python.python, "-m", "pip"] if has_pip else [sys.executable, "-m", "pip", "--python", python.python]
    )
    return *pip, verb, *(["--yes"] if verb == "uninstall" else [])


def conda_command(machine: Machine, prefix: str, *specifications: str) -> tuple[str, ...]:
    tools = [machine.env.get("CONDA_EXE"), machine.env.get("MAMBA_EXE"), "conda", "mamba", "micromamba"]
    tool = next((each for each in tools if each and machine.which(each)), "conda")
    return tool, "install", "--yes", "--prefix", prefix, *specifications


def rebuild_command(
    machine: Machine, python: Environment, package: Package, variables: Sequence[str]
) -> tuple[str, ...]:
    """Return the command that builds a package again from its source."""
    install = pip_command(machine, python, "install", package)
    forced = ["env", *variables] if variables else []
    version = package.version.partition("+")[0]
    source = source_of(package) or [f"{package.name}=={version}"]
    return *forced, *install, *REBUILD_FLAGS, "--no-binary", package.name, *source


def source_of(package: Package) -> list[str]:
    """Return the arguments that name the directory or repository that a package was built from, if known."""
    try:
        origin = json.loads(package.read("direct_url.json"))
        if mask_credentials(origin["url"]) != origin["url"]:  # the installer will ask for them again
            origin["url"] = re.sub(r"(?<=://)[^/]*@|\?.*", "", origin["url"])
        part = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
        if vcs := origin.get("vcs_info"):
            return [f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}{part}"]
        url = urlsplit(origin["url"])
        is_there = url.scheme != "file" or package.machine.fs.exists(unquote(url.path))
        editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
        return [*editable, origin["url"] + part] if is_there and not url.path.endswith(".whl") else []
    except (ValueError, KeyError, AttributeError, TypeError, RecursionError):
        return []
