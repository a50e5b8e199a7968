"""The Container Device Interface (CDI) specifications that describe NVIDIA's GPUs to a container engine."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import CannotCheck
from ..filesystem import FileSystem
from .config_files import is_absent, parse_json, read_config
from .versions import Version, numbers

DEFAULT_DIRS = "/etc/cdi", "/var/run/cdi"
# A key with a plain or quoted value, in JSON or in YAML.
_ENTRY = re.compile(
    r"""(?m)(?:^[ \t-]*|[{,][ \t]*)"?(cdiVersion|kind|name|path|hostPath)"?[ \t]*:[ \t]*"""
    r"""(?:"([^"\n]*)"|'([^'\n]*)'|([^\s#,}]+(?: [^\s#,}]+)*))"""
)


class Spec(NamedTuple):
    path: str
    format: Version
    devices: frozenset[str]
    driver: str | None  # the version that it was generated for, which WSL and Jetson do not state
    missing: tuple[str, ...]  # the host files that it names and that do not exist


class Cdi(NamedTuple):
    """What an engine finds in its directories."""

    directories: tuple[str, ...] = ()
    specs: tuple[Spec, ...] = ()  # a later directory overrides an earlier one
    gaps: tuple[str, ...] = ()  # why there may be others


def read_cdi(fs: FileSystem, directories: Iterable[str]) -> Cdi:
    """Return the specifications of the kind nvidia.com/gpu in these directories."""
    directories, specs, gaps = tuple(directories), [], []
    for directory in directories:
        if not is_absent(fs, directory) and not fs.allows(directory, os.R_OK):
            gaps.append(f"{directory} cannot be read by this user")
        for name in (each for each in fs.names(directory) if each.endswith((".json", ".yaml"))):
            try:
                if spec := _read_spec(fs, os.path.join(directory, name)):
                    specs.append(spec)
            except CannotCheck as reason:
                gaps.append(str(reason))
    return Cdi(directories, tuple(specs), tuple(gaps))


def _read_spec(fs: FileSystem, path: str) -> Spec | None:
    """Return a specification, or None if it is for other devices. YAML is not validated."""
    text = re.sub(r"(?m)^[ \t]*#.*", "", read_config(fs, path))
    if "nvidia" not in os.path.basename(path) + text or is_absent(fs, path):
        return None
    if text.lstrip().startswith("{"):
        parse_json(text, path)
    values: dict[str, list[str]] = {}
    for key, *forms in _ENTRY.findall(text):
        values.setdefault(key, []).append("".join(forms))
    if "kind" in values and "nvidia.com/gpu" not in values["kind"]:
        return None
    if not (values.keys() >= {"cdiVersion", "kind", "name"} and values.keys() & {"path", "hostPath"}):
        raise CannotCheck(f"{path} is not a complete CDI specification")
    # `path` is that of a hook, or of a device in the container. A device's `hostPath` takes its place.
    on_host = tuple(values.get("hostPath", ()))
    moved = {each[each.rfind("/dev/") :] for each in on_host}
    files = dict.fromkeys([*on_host, *(each for each in values.get("path", ()) if each not in moved)])
    driver = re.search(r"/libcuda\.so\.(\d{3,4}(?:\.\d+)+)", " ".join(on_host))
    return Spec(
        path,
        numbers(values["cdiVersion"][0][:20]),
        frozenset(values["name"]),
        driver[1] if driver else None,
        tuple(each for each in files if each.startswith("/") and is_absent(fs, each)),
    )
