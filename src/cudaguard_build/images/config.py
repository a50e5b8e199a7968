"""How an image says that it is to be started."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..filesystem import FileSystem
from .refusals import Damaged

_T = TypeVar("_T")
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_SANDBOX = "/.singularity.d"
# Apptainer writes each ENV of a Docker image as: export NAME="${NAME:-"value"}"
_EXPORTED = re.compile(r'^export (\w+)="?(?:\$\{\1:-)?"?(.*?)"?\}?"?$', re.MULTILINE)


@dataclass(frozen=True)
class Config:
    platform: str = ""  # such as linux/amd64; a directory does not state it
    env: Mapping[str, str] = field(default_factory=dict)
    knows_env: bool = True
    command: tuple[str, ...] = ()  # ENTRYPOINT and CMD
    working_dir: str = "/"
    user: str = ""
    volumes: tuple[str, ...] = ()
    setup_scripts: tuple[str, ...] = ()  # which run before the command
    is_for_apptainer: bool = False


def field_of(document: Any, key: str, kind: type[_T]) -> _T:
    """Return a value of a JSON object, which is empty if it is missing. Raises Damaged for another type."""
    if not isinstance(document, dict):
        raise Damaged(f"an object with {key} was expected in its metadata")
    if not isinstance(value := document.get(key) or kind(), kind):
        raise Damaged(f"{key} has the wrong type in its metadata")
    if isinstance(value, str) and _NOT_TEXT.search(value):
        raise Damaged(f"{key} has an invalid character in its metadata")
    return value


def strings_of(document: Any, key: str) -> list[str]:
    return [field_of({key: each}, key, str) for each in field_of(document, key, list)]


def platform_of(document: Any) -> str:
    """Return the platform of an image's configuration or of an index entry, or "" if it states none."""
    system, processor = (field_of(document, key, str) for key in ("os", "architecture"))
    return f"{system or 'linux'}/{processor}" if processor else ""


def variables(assignments: Iterable[str]) -> dict[str, str]:
    return {name: value for name, _, value in (each.partition("=") for each in assignments)}


def image_config(document: Any) -> Config:
    config = field_of(document, "config", dict)
    return Config(
        platform_of(document),
        variables(strings_of(config, "Env")),
        command=(*strings_of(config, "Entrypoint"), *strings_of(config, "Cmd")),
        working_dir="/" + field_of(config, "WorkingDir", str).lstrip("/"),
        user=field_of(config, "User", str),
        volumes=tuple(strings_of({"Volumes": list(field_of(config, "Volumes", dict))}, "Volumes")),
    )


def bundle_config(document: Any) -> Config:
    """Return what the config.json of an OCI runtime bundle says, as `umoci unpack` writes it."""
    process = field_of(document, "process", dict)
    return Config(
        env=variables(strings_of(process, "env")),
        command=tuple(strings_of(process, "args")),
        working_dir="/" + field_of(process, "cwd", str).lstrip("/"),
    )


def directory_config(fs: FileSystem) -> Config:
    """Return what a root directory says about itself, which is nothing unless Apptainer has made it."""
    if not fs.is_dir(f"{_SANDBOX}/env"):
        return Config(knows_env=False)
    env = dict(_EXPORTED.findall(fs.read_text(f"{_SANDBOX}/env/10-docker2singularity.sh")))
    return Config(env=env, setup_scripts=tuple(fs.glob(_SANDBOX, "env/9[01]-*.sh")), is_for_apptainer=True)
