"""The user and the variables with which a container starts."""

import os
import re
from collections.abc import Mapping

from ..filesystem import FileSystem
from ..machine import gpus
from ..machine.rooted import User
from .config import Config

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Only these reach the checks, with any variable that names a file of the image. So no other can be repeated.
_SEARCH_PATHS_AND_NVIDIAS = re.compile(
    r"""(LD_LIBRARY_|PYTHON|CUDA_|TRITON_\w+_|LLAMA_CPP_LIB_)?PATH|LD_PRELOAD|CUDA_HOME
      |NVIDIA_(REQUIRE_\w*|DISABLE_REQUIRE|DRIVER_CAPABILITIES)""",
    re.VERBOSE,
)
_NUMERIC = (
    "CUDA_VERSION",
    "BNB_CUDA_VERSION",
    "DS_SKIP_CUDA_CHECK",
    "TORCH_CUDA_ARCH_LIST",
    "TRITON_OVERRIDE_ARCH",
)
_NUMBERS = re.compile(r"[\d.;, af]*(sm\d+|\+PTX[\d.;, af]*)*")
_SWITCHES = ("LD_BIND_NOW", "PYTHONNOUSERSITE")


def steering_variables(fs: FileSystem, config: Config) -> dict[str, str]:
    """Return the variables that can decide what is loaded, with the defaults that an engine adds."""
    kept = {name: value for name, value in config.env.items() if _is_steering(fs, name, value)}
    kept |= {name: "1" for name in _SWITCHES if config.env.get(name, "") not in ("", "0")}
    account = _record(fs, "/etc/passwd", config.user.partition(":")[0] or "0")
    return {"PATH": _DEFAULT_PATH, "HOME": account.get(5, "/"), **kept}


def _is_steering(fs: FileSystem, name: str, value: str) -> bool:
    if name in _NUMERIC:
        return bool(_NUMBERS.fullmatch(value))
    if name == gpus.VARIABLE:
        return value in ("", "-1")
    path = os.path.join("/usr/bin", value) if name in ("CC", "CXX") else value
    return bool(_SEARCH_PATHS_AND_NVIDIAS.fullmatch(name)) or (path.startswith("/") and fs.exists(path))


def user_of(fs: FileSystem, config: Config) -> User:
    """Return the user that USER names."""
    name, _, group = config.user.partition(":")
    account = _record(fs, "/etc/passwd", name)
    groups = [_record(fs, "/etc/group", group).get(2, group) if group else account.get(3, "0")]
    if not group:
        rows = (line.split(":") for line in fs.read_text("/etc/group").splitlines())
        groups += (row[2] for row in rows if len(row) > 3 and account.get(0) in row[3].split(","))
    return User(_number(account.get(2, name)), frozenset(map(_number, groups)))


def knows_user(fs: FileSystem, config: Config) -> bool:
    """Return whether an engine can resolve USER, which it does for any number."""
    name = config.user.partition(":")[0]
    return not name or name.isdecimal() or bool(_record(fs, "/etc/passwd", name))


def _record(fs: FileSystem, file: str, key: str) -> Mapping[int, str]:
    """Return the fields of the line of /etc/passwd or /etc/group with this name or number."""
    rows = (line.split(":") for line in fs.read_text(file).splitlines())
    return dict(enumerate(next((row for row in rows if key and key in (row[0], *row[2:3])), ())))


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,10}", text) else 0
